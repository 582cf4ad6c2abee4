import { afterAll, beforeAll, expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import { hashLike, IMDS_KEY, imdsReply, OVF_KEY, ovfDocument, PASSWORD } from "../support/azure.ts";
import { protect } from "../support/azure-secrets-tool.ts";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { refused } from "../support/refusal.ts";
import { scratchFolder } from "../support/scratch.ts";
import { ed25519Key } from "../support/ssh-keys.ts";

const DATA = Buffer.from([0x1f, 0x8b, 0, 0xff, 13, 10]);
const EXTRA_KEY = ed25519Key("extra");
const broker = await startBroker();
const cwd = await scratchFolder("azure-import");
afterAll(() => broker.stop());
beforeAll(async () => {
  await broker.publish(marked("first"));
  await writeFiles(cwd, {
    "imds.json": `\ufeff${JSON.stringify(imdsReply({}, { hasCustomData: true }))}`,
    "ovf.xml": ovfDocument({ CustomData: toBase64(DATA) }),
    "protected.xml": ovfDocument({ UserPassword: protect(PASSWORD) }),
    "extra.pub": EXTRA_KEY,
    own: "own data",
  });
});

const put = (id, options) =>
  broker.cli(`instance put ${id} --delivery seed-url --os fedora --json ${options}`.split(" "), {
    cwd,
  });
const stored = (id) => broker.api("GET", `/v1/instances/${id}?secrets=true`);

test("Azure's two documents become a record that serves both provisioners", async () => {
  const { stdout, stderr } = await put("vm", "--azure-imds imds.json --azure-ovf ovf.xml");
  const { body, text } = await stored("vm");
  expect(body).toMatchObject({
    hostname: "web-1",
    sshKeys: [IMDS_KEY, OVF_KEY],
    admin: {
      name: "azureuser",
      passwordLogin: true,
      passwordHash: await hashLike(body.admin.passwordHash),
    },
  });
  const { seedUrl } = JSON.parse(stdout);
  expect(Buffer.from(await (await broker.request(`${seedUrl}user-data`)).arrayBuffer())).toEqual(
    DATA,
  );
  const seed = (await broker.api("GET", "/v1/instances/vm/seed")).body;
  for (const document of [seed["vendor-data"], JSON.stringify(seed.ignition)]) {
    expect(document).toContain("/dev/disk/azure/resource /mnt/resource");
    expect(document).toContain(body.admin.passwordHash);
  }
  expect(stdout + stderr + text + JSON.stringify(seed) + broker.output()).not.toContain("c0rrect");
});

test("options win over what is imported, and keys add up", async () => {
  await put(
    "mixed",
    "--azure-imds imds.json --hostname db --admin ops --ssh-keys extra.pub --user-data own --no-resource-disk",
  );
  const { body } = await stored("mixed");
  expect(body).toMatchObject({
    hostname: "db",
    admin: { name: "ops" },
    sshKeys: [IMDS_KEY, EXTRA_KEY],
    userData: { content: btoa("own data") },
  });
  expect(body.resourceDisk).toBeUndefined();
});

test.each([
  ["--azure-ovf protected.xml", "encrypted to the VM"],
  ["--azure-imds imds.json", "has custom data"],
  ["--azure-imds ovf.xml", "not valid JSON"],
])("%s registers nothing", async (options, reason) => {
  expect(await put("refused", options)).toMatchObject(refused(reason));
  expect((await stored("refused")).status).toBe(404);
});
