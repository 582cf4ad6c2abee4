import { cp } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterAll, describe, expect, test, vi } from "vitest";
import { readSecrets } from "../../infra/cli/keys/key-folder.ts";
import { HOSTS, startBroker } from "../support/broker.ts";
import { folderOf } from "../support/catalog.ts";
import { CATALOG, doctor, failuresOf, like, startPublished } from "../support/doctor.ts";
import { makeKeys } from "../support/keys.ts";
import { CLI, outputOf } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { freePort } from "../support/server.ts";

const healthy = await startPublished();
afterAll(() => healthy.stop());

test.each(Object.keys(HOSTS))("a sound broker on %s passes, with a read token", async (host) => {
  await using broker = await startPublished({ host });
  const env = { BOOTSEAL_TOKEN: broker.keys.tokens.read };
  const { code, stdout } = await broker.cli(["doctor", "--trust", broker.keys.paths.trust], {
    env,
  });
  expect(code).toBe(0);
  expect(stdout).toContain("ok       image debian-12: 10-mark\n");
  expect(stdout).toContain("warning  image alpine: no public layer matches it\n         fix: ");
});

test("without a token it checks as a guest, and says what it left out", async () => {
  const env = { BOOTSEAL_TOKEN: "" };
  expect(Object.keys((await doctor(healthy, { env })).warnings)).toEqual(["store", "images"]);
  const args = ["--catalog", await folderOf(CATALOG)];
  expect(Object.keys((await doctor(healthy, { env, args })).warnings)).toEqual([
    "store",
    "image alpine",
  ]);
});

/** Starts the broker again on its database, with the settings that its key folder now holds. */
async function applySettings({ keys, database }) {
  const settings = { ...(await readSecrets(keys.paths)), BOOTSEAL_DATABASE: database };
  return startBroker({ keys, settings });
}

const keysCommand = ({ keys }, ...args) =>
  outputOf([...CLI, "keys", ...args, "--dir", keys.folder]);

test("a keyset with 31 days left passes", async () => {
  await using broker = await startPublished({ keys: await makeKeys({ days: 31 }) });
  expect(await failuresOf(broker)).toEqual({});
});

test.each([
  [30, { keyset: like(/left.*keys renew, and apply the settings.*--days/) }],
  [-1, { broker: like(/expired.*keys renew, and apply the settings/) }],
])("a keyset with %i days left fails until it is renewed", async (days, failures) => {
  await using broker = await startPublished({ keys: await makeKeys({ days }) });
  expect(await failuresOf(broker)).toEqual(failures);
  // A renewal keeps the keyset's length, which here is too short to pass.
  await keysCommand(broker, "renew", "--days", "31");
  await using renewed = await applySettings(broker);
  expect(await failuresOf(renewed)).toEqual({});
});

test("a foreign trust.json fails until the settings from its key folder are applied", async () => {
  const keys = await makeKeys();
  expect(await failuresOf(healthy, { trust: keys.paths.trust })).toEqual({
    signature: like(/not signed by a root.*own trust.json, or apply the settings/),
  });
  await using rekeyed = await applySettings({ keys, database: healthy.database });
  expect(await failuresOf(rekeyed)).toEqual({});
});

test("a wrong token fails, and one from keys token passes once the settings are applied", async () => {
  const failures = { store: like(/read scope.*keys token.*once the settings are applied/) };
  expect(await failuresOf(healthy, { env: { BOOTSEAL_TOKEN: "wrong" } })).toEqual(failures);
  const token = await keysCommand(healthy, "token", "doctor", "--scopes", "read");
  const env = { BOOTSEAL_TOKEN: token.trim() };
  expect(await failuresOf(healthy, { env })).toEqual(failures);
  await using broker = await applySettings(healthy);
  expect(await doctor(broker, { env })).toEqual(await doctor(healthy));
});

test.each([
  ["an empty broker", [], startBroker, "run bootseal publish"],
  ["an unknown channel", ["--channel", "beta"], startPublished, "--channel, or publish to that"],
])("%s fails until a catalog is published", async (_, args, start, advice) => {
  await using broker = await start();
  expect((await failuresOf(broker, { args })).signature).toContain(advice);
  await outputOf([...CLI, "publish", await folderOf(CATALOG), ...args], { env: broker.env });
  expect(await failuresOf(broker, { args })).toEqual({});
});

test("it names a dead URL and a wrong setting", async () => {
  const env = { BOOTSEAL_URL: `http://127.0.0.1:${await freePort()}` };
  expect(await failuresOf(healthy, { env })).toEqual({
    broker: like(/cannot reach.*check BOOTSEAL_URL/),
  });
  await using keyless = await startBroker({ host: "cloudflare", settings: { BOOTSEAL_KEYS: "" } });
  expect(await failuresOf(keyless)).toEqual({ broker: like(/BOOTSEAL_KEYS is wrong/) });
});

const RUIN = "UPDATE objects SET body = x'00'";

/** Exports the store, and then ruins each object in one of its folders. Returns the export. */
async function damage({ env, database: path }, folder, statement = RUIN) {
  const backup = join(await scratchFolder("backup"), "backup.export");
  await outputOf([...CLI, "export", backup], { env });
  using database = new DatabaseSync(path);
  database.exec(`${statement} WHERE key LIKE '${folder}/%'`);
  return backup;
}

const MENDINGS = [
  ["publish the catalog again", async () => ["publish", await folderOf(CATALOG)]],
  [
    "import --replace --revive channels/",
    async (backup) => ["import", backup, "--replace", "--revive", "channels/stable"],
  ],
];

describe.each([
  ["a damaged channel", "channels", RUIN],
  ["a damaged revision", "revisions", RUIN],
  ["a lost revision", "revisions", "DELETE FROM objects"],
])("%s fails while guests are still served", (_, folder, statement) => {
  test.each(MENDINGS)("until the advice to %s is followed", async (advice, command) => {
    await using broker = await startPublished();
    await broker.text("/vendor-data?os=a");
    const backup = await damage(broker, folder, statement);
    expect(await failuresOf(broker)).toEqual({ store: like(RegExp(`^the store .*${advice}`)) });
    await outputOf([...CLI, ...(await command(backup))], { env: broker.env });
    expect(await failuresOf(broker)).toEqual({});
  });
});

test.each(MENDINGS)("a damaged revision is mended by the advice to %s", async (advice, command) => {
  await using first = await startPublished();
  const backup = await damage(first, "revisions");
  // The first broker still has the revision in memory.
  await using broker = await applySettings(first);
  expect(await failuresOf(broker)).toEqual({ broker: like(RegExp(`cannot be read.*${advice}`)) });
  await outputOf([...CLI, ...(await command(backup))], { env: broker.env });
  // A broker waits a moment before it reads again what it failed to read.
  await vi.waitUntil(async () => (await broker.request("/vendor-data?os=a")).ok, {
    timeout: 30_000,
  });
  expect(await failuresOf(broker)).toEqual({});
});

test.each(["rotate", "renew"])("keys %s fails until the broker has the result", async (command) => {
  await using broker = await startPublished();
  const older = await scratchFolder("older");
  await cp(broker.keys.folder, older, { recursive: true });
  await keysCommand(broker, command);
  expect(await failuresOf(broker)).toEqual({
    "key folder": like(/in keyset 1, and .* in keyset 2; apply the settings in/),
  });
  await using applied = await applySettings(broker);
  expect(await failuresOf(applied)).toEqual({});
  expect(await doctor(applied, { trust: join(older, "trust.json") })).toMatchObject({
    failures: {},
    warnings: { "key folder": like(/do not apply it/) },
  });
});
