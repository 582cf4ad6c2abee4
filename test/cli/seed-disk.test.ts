import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createIssuer, IMAGE, SHAPES } from "../support/attestation.ts";
import { startBroker } from "../support/broker.ts";
import { folderOf, marked } from "../support/catalog.ts";
import { script } from "../support/files.ts";
import { scratchFolder } from "../support/scratch.ts";
import { serve } from "../support/server.ts";

// These tests need no system package, so xorriso is a stand-in. test/guests/seed-disk.test.ts has
// the real one.
const xorriso = (body) => folderOf({ xorriso: script(body) });
const LIST_MODES = "/usr/bin/find . -exec /bin/ls -ld {} + >image";
const EARLIER = `${"earlier".padEnd(0x8001)}CD001`;
const attestedId = SHAPES.trustee.newId();

let broker;
beforeAll(async () => {
  const { entry, jwks } = await createIssuer("trustee");
  broker = await startBroker({
    settings: { BOOTSEAL_ATTESTATION: JSON.stringify([{ ...entry, jwks }]) },
  });
  await broker.publish(marked("platform"));
  await broker.register("web", { selector: { os: "debian", labels: { Zone: "010" } } });
  await broker.register("odd", { metaData: { files: [] } });
  await broker.register("core", { selector: { os: "flatcar" } });
  const attestation = { issuer: "trustee", measurement: SHAPES.trustee.pin(IMAGE) };
  await broker.register(attestedId, { delivery: "attested", attestation });
});
afterAll(() => broker.stop());

async function write(args, env = {}) {
  const cwd = await folderOf({ "seed.iso": EARLIER });
  const TMPDIR = await scratchFolder("tmp");
  const result = await broker.cli(["seed-disk", "--out", "seed.iso", ...args], {
    cwd,
    env: { TMPDIR, PATH: await xorriso(LIST_MODES), ...env },
  });
  const left = (await readdir(cwd)).filter((name) => name !== ".gitignore");
  expect([left, await readdir(TMPDIR)]).toEqual([["seed.iso"], []]);
  const path = join(cwd, "seed.iso");
  return { ...result, image: await readFile(path, "utf8"), mode: (await stat(path)).mode & 0o777 };
}

test.each([
  ["nocloud", "cidata"],
  ["config-drive", "config-2"],
])("only their owner can read a %s image and its scratch files", async (format, label) => {
  const { stdout, image, mode } = await write(["web", "--format", format, "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({ id: "web", label, size: image.length });
  expect(mode).toBe(0o600);
  expect(new Set(image.match(/^.{10}/gm))).toEqual(new Set(["drwx------", "-rw-------"]));
});

test("a config drive's meta-data has the instance's labels", async () => {
  const PATH = await xorriso("/usr/bin/find . -name meta_data.json -exec /bin/cat {} + >image");
  const { image } = await write(["web", "--format", "config-drive"], { PATH });
  expect(JSON.parse(image).labels).toEqual({ zone: "010" });
});

test("an attested instance is written only when asked for by name", async () => {
  expect(await write([attestedId])).toMatchObject({
    code: 1,
    image: EARLIER,
    stderr: expect.stringContaining("--expose-attested"),
  });
  expect(await write([attestedId, "--expose-attested"])).toMatchObject({
    code: 0,
    image: expect.stringContaining("user-data"),
  });
});

test("an OS with Ignition gets no disk, unless its image is said to have cloud-init", async () => {
  expect(await write(["core"])).toMatchObject({
    code: 1,
    image: EARLIER,
    stderr: expect.stringContaining("boots with Ignition"),
  });
  expect((await write(["core", "--provisioner", "cloud-init"])).code).toBe(0);
});

test("a record and a seed of different versions make no disk", async () => {
  await using racing = await serve(({ url }, response) =>
    response.writeHead(200, { etag: `"${url}"` }).end("{}"),
  );
  const result = await write(["web"], {
    BOOTSEAL_URL: racing.url,
  });
  expect(result).toMatchObject({
    code: 1,
    image: EARLIER,
    stderr: expect.stringContaining("changed while"),
  });
});

test.each([
  [
    "a missing xorriso",
    ["web"],
    async () => ({ PATH: await scratchFolder("empty") }),
    1,
    "install the xorriso",
  ],
  [
    "a failing xorriso",
    ["web"],
    async () => ({ PATH: await xorriso("echo half >image; echo no room >&2; exit 5") }),
    1,
    "no room",
  ],
  [
    "a token without the scope",
    ["web"],
    () => ({ BOOTSEAL_TOKEN: broker.keys.tokens.instances }),
    1,
    "secrets scope",
  ],
  ["an unknown instance", ["nobody"], () => ({}), 1, "unknown-instance"],
  [
    "meta-data that a config drive would act on",
    ["odd", "--format", "config-drive"],
    () => ({}),
    1,
    '"files"',
  ],
  ["an unknown format", ["web", "--format", "vfat"], () => ({}), 2, "nocloud, config-drive"],
  ["a folder for a file", ["web", "--out", "."], () => ({}), 2, "regular file"],
])("%s is named, and the earlier image stays", async (_, args, env, code, message) => {
  expect(await write(args, await env())).toMatchObject({
    code,
    image: EARLIER,
    stderr: expect.stringContaining(message),
  });
});
