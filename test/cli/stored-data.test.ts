import { hash } from "node:crypto";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { createRecipient } from "../../shared/signing/encrypt.ts";
import expected from "../fixtures/stored-v1/expected.json";
import expected2 from "../fixtures/stored-v2/expected.json";
import { startBroker } from "../support/broker.ts";
import { childrenOf, listsOf, marked, partsOf, settingsOf } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { healthOf, READY, sendReport } from "../support/reports.ts";
import { scratchFolder } from "../support/scratch.ts";

// Never write these files again: they stand for what users have stored. A new format gets a new
// folder.
const FIXTURE = join(import.meta.dirname, "../fixtures/stored-v1");
const FIXTURE_2 = join(import.meta.dirname, "../fixtures/stored-v2");

async function copyOf(fixture) {
  const database = join(await scratchFolder("stored"), "bootseal.db");
  await copyFile(join(fixture, "bootseal.db"), database);
  return database;
}

const brokerOn = async (fixture) =>
  startBroker({ settings: { BOOTSEAL_DATABASE: await copyOf(fixture) } });

async function expectWhole(broker) {
  for (const [path, record] of Object.entries(expected.records)) {
    const { body } = await broker.api("GET", path);
    // The fixture has the network-config as plain text.
    expect({ ...body, networkConfig: body.networkConfig?.content }).toMatchObject(record);
  }
  for (const [path, base64] of Object.entries(expected.seeds)) {
    expect(Buffer.from(await (await broker.request(path)).arrayBuffer()).toString("base64")).toBe(
      base64,
    );
  }
  const request = {
    delivery: "token",
    credential: expected.token,
    nonce: "0123456789abcdef",
    key: (await createRecipient()).key,
  };
  expect(
    (await broker.request("/instance-data", { method: "POST", body: JSON.stringify(request) }))
      .status,
  ).toBe(200);

  const vendorData = await broker.text("/vendor-data?os=debian&release=13.1&label.region=eu");
  expect(settingsOf(vendorData)).toBe('#cloud-config\nfinal_message: "é"\nswap:\n  size: 0644\n');
  expect(partsOf(vendorData).map(({ content }) => content.trimEnd().split("\n").at(-1))).toEqual(
    expect.arrayContaining(["fqdn: {{ v1.distro }}", "echo hook", "echo script"]),
  );
  expect(listsOf(vendorData).runcmd).toEqual([["echo", "step"]]);
  expect(await broker.text("/vendor-data?os=debian&release=14&label.region=eu")).toContain(
    "second",
  );
  await broker.api("POST", "/v1/channels/stable/rollback");
  expect(childrenOf(await broker.text("/ignition?os=a")).map(String)).toEqual([
    marked("first")["10-mark/mark.ign"],
  ]);
}

test("a database in format 1 opens whole", async () => {
  await using broker = await brokerOn(FIXTURE);
  await expectWhole(broker);
});

test("instances in format 1 are counted, kept from a prune and patched, with no step", async () => {
  await using broker = await brokerOn(FIXTURE);
  const path = "/v1/instances/web-1?secrets=true";
  const { revision } = expected.records[path];
  const etagOf = async () => (await broker.api("GET", path)).headers.get("etag");
  const etag = await etagOf();
  expect(await healthOf(broker, revision)).toMatchObject({ pending: 2, ready: 0 });
  expect(await etagOf()).toBe(etag);
  await expectWhole(broker);

  // The channel has now been rolled back, so only the instances need their revision.
  const { kept } = (await broker.api("POST", "/v1/prune", { keep: 0 })).body;
  expect(kept).toContainEqual({ revision, reason: "an instance has it" });
  await broker.api("PATCH", "/v1/instances/web-1", {}, { headers: { "if-match": etag } });
  expect((await broker.api("GET", path)).body).toMatchObject({
    updatedBy: "admin",
    userData: expected.records[path].userData,
  });

  // Its control plane may reinstall from the old URL, so only a new token's seed closes.
  const old = Object.keys(expected.seeds)[0].split("/")[2];
  const seedAfterReport = async (token) => {
    expect((await sendReport(broker, token)).status).toBe(204);
    return (await broker.request(`/seed/${token}/meta-data`)).status;
  };
  expect(await seedAfterReport(old)).toBe(200);
  const rebuilt = await broker.api("POST", "/v1/instances/web-1/rebuild");
  expect(await seedAfterReport(rebuilt.body.token)).toBe(410);
});

test("a large store in format 1 is indexed over several calls, each of which makes progress", async () => {
  const broker = await inProcessBroker();
  const database = new DatabaseSync(await copyOf(FIXTURE));
  const rows = database.prepare("SELECT key, CAST(body AS TEXT) AS text FROM objects").all();
  for (const { key, text } of rows) await broker.store.put(key, Buffer.from(text));
  const model = JSON.parse(rows.find(({ key }) => key === "instances/web-2").text.split("\n")[1]);
  for (let n = 0; n < 248; n++) {
    const json = JSON.stringify({ ...model, id: `old-${n}` });
    const header = `bootseal 1 instances/old-${n} ${hash("sha256", json)}`;
    await broker.store.put(`instances/old-${n}`, Buffer.from(`${header}\n${json}`));
  }
  broker.intercept = (_, proceed) => {
    broker.offset += 50;
    return proceed();
  };
  const answers = [];
  for (const _ of [1, 2, 3]) answers.push(await healthOf(broker, model.seed.revision));
  expect(answers).toMatchObject([
    { code: "indexing", detail: expect.stringContaining("100") },
    { code: "indexing", detail: expect.stringContaining("200") },
    { pending: 250 },
  ]);
});

test.each(["cloudflare", "azure"])("an export in format 1 imports whole on %s", async (host) => {
  await using broker = await startBroker({ host });
  expect((await broker.cli(["import", join(FIXTURE, "backup.export")])).code).toBe(0);
  await expectWhole(broker);
});

async function expectWhole2(broker) {
  for (const [path, reply] of Object.entries(expected2.replies))
    expect((await broker.api("GET", path)).body).toMatchObject(reply);
  for (const [path, [status, sha256]] of Object.entries(expected2.guestReplies)) {
    const response = await broker.request(path);
    expect(response.status).toBe(status);
    if (response.ok) expect(hash("sha256", await response.bytes())).toBe(sha256);
  }
  const body = JSON.stringify({ credential: expected2.reportToken, report: READY });
  expect((await broker.request("/instance-report", { method: "POST", body })).status).toBe(204);
}

test("a database in format 2 opens whole", async () => {
  await using broker = await brokerOn(FIXTURE_2);
  await expectWhole2(broker);
});

test.each(["cloudflare", "azure"])("an export in format 2 imports whole on %s", async (host) => {
  await using broker = await startBroker({ host });
  expect((await broker.cli(["import", join(FIXTURE_2, "backup.export")])).code).toBe(0);
  await expectWhole2(broker);
});
