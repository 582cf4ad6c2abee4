import { expect, test } from "vitest";
import { ignition, unit } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";
import { runIgnition, validateIgnition } from "./support/ignition.ts";

const PLATFORM = ignition(unit("platform.service"));
const KEY = ed25519Key();
const broker = await brokerForFile({
  "10-a/layer.yaml": "match: { os: flatcar }",
  "10-a/a.ign": PLATFORM,
  "20-b/layer.yaml": "match: { os: flatcar }",
  "20-b/again.ign": PLATFORM,
  "20-b/b.ign": `\ufeff${ignition(unit("other.service"), "3.0.0")}\r\n`,
});

async function merged(url) {
  expect(await validateIgnition(await broker.text(url))).toMatchObject({
    code: 0,
    stdout: "",
    stderr: "",
  });
  const { code, log, config } = await runIgnition({ url });
  expect(code, log).toBe(0);
  const isNotReport = (it) => !(it.name ?? it.path).includes("bootseal-report");
  const units = Object.fromEntries(
    (config.systemd?.units ?? []).filter(isNotReport).map(({ name, enabled }) => [name, enabled]),
  );
  const files = (config.storage?.files ?? [])
    .filter(isNotReport)
    .map(async ({ path, contents }) => [path, await (await fetch(contents.source)).text()]);
  return {
    units,
    users: config.passwd?.users ?? [],
    files: Object.fromEntries(await Promise.all(files)),
  };
}

async function seeded(fields, tenant = "") {
  const record = { selector: { os: "flatcar" }, userData: btoa(tenant), ...fields };
  return merged(`${(await broker.register(crypto.randomUUID(), record)).seedUrl}ignition`);
}

test("Ignition merges /ignition, though two layers hold the same config", async () => {
  expect((await merged(`${broker.url}/ignition?os=flatcar`)).units).toEqual({
    "platform.service": true,
    "other.service": true,
  });
});

test("Ignition accepts /ignition when nothing matches", async () => {
  expect(await merged(`${broker.url}/ignition?os=none`)).toEqual({
    units: {},
    users: [],
    files: {},
  });
});

test("without a tenant config, a seed gives the platform's units and the admin", async () => {
  const admin = { name: "ops", passwordHash: PASSWORD_HASH, passwordLogin: true };
  expect(await seeded({ hostname: "core-1", sshKeys: [KEY, KEY], admin })).toEqual({
    units: { "platform.service": true, "other.service": true },
    users: [{ name: "ops", passwordHash: PASSWORD_HASH, sshAuthorizedKeys: [KEY] }],
    files: {
      "/etc/hostname": "core-1\n",
      "/etc/ssh/sshd_config.d/999-bootseal.conf": "PasswordAuthentication yes\n",
      "/etc/sudoers.d/50-bootseal": '"ops" ALL=(ALL) NOPASSWD:ALL\n',
    },
  });
});

test("the tenant's config wins, and with no admin the keys go to core", async () => {
  const hostname = { path: "/etc/hostname", contents: { source: "data:,mine" } };
  const tenant = ignition(
    { ...unit("platform.service", { enabled: false }), storage: { files: [hostname] } },
    "3.3.0",
  );
  expect(await seeded({ hostname: "core-1", sshKeys: [KEY] }, tenant)).toEqual({
    units: { "platform.service": false, "other.service": true },
    users: [{ name: "core", sshAuthorizedKeys: [KEY] }],
    files: { "/etc/hostname": "mine" },
  });
});

test("Ignition merges a tenant's config that equals one of the platform's", async () => {
  expect((await seeded({}, PLATFORM)).units).toEqual({
    "platform.service": true,
    "other.service": true,
  });
});

test("user-data that is no Ignition config stops the boot, and is not skipped", async () => {
  const { seedUrl } = await broker.register("wrong-format", { userData: btoa("#cloud-config\n") });
  const { code, log } = await runIgnition({ url: `${seedUrl}ignition` });
  expect([code, log]).toEqual([1, expect.stringContaining("config is not valid")]);
});
