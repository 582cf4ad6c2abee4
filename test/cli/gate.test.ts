import { expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { refused } from "../support/refusal.ts";
import { hangUp, startRelay } from "../support/relay.ts";
import { boot, failedAt, READY } from "../support/reports.ts";

const broker = await brokerForFile(marked("first"));
const publish = (channel = "canary") => broker.publish(marked(crypto.randomUUID()), channel);
const bootCanary = (report) =>
  boot(broker, crypto.randomUUID(), report, { selector: { os: "debian", channel: "canary" } });
const stable = async () => (await broker.api("GET", "/v1/channels/stable")).body.revision;
const cli = (words) => broker.cli(words.split(" "));

/** Runs a promote that waits, and lets `meanwhile` happen once the broker has refused it once. */
async function promoteWhile(meanwhile, flags = "--min-ready 2 --wait 600") {
  let attempts = 0;
  await using relay = await startRelay(broker, async (_, pass, { method }) => {
    if (method === "POST" && ++attempts === 2) await meanwhile();
    return pass();
  });
  return await relay.cli(["promote", ...flags.split(" ")]);
}

test("a failed platform step or a rollback stops promote, unless it is forced", async () => {
  const revision = await publish();
  await bootCanary(failedAt("platform", "30-disks/map.sh"));
  expect(await cli("promote")).toMatchObject(refused("30-disks/map.sh"));
  expect(await cli("promote --force --min-ready 1")).toMatchObject(refused("too-few-ready"));
  expect(await stable()).not.toBe(revision);
  await cli("promote --force");
  expect(await stable()).toBe(revision);

  await publish();
  await cli("promote");
  await cli("rollback");
  expect(await cli("promote")).toMatchObject(refused("rolled back"));
});

test("--wait waits for good boots, and a tenant's failure stops nothing", async () => {
  const revision = await publish();
  await bootCanary(READY);
  await bootCanary(failedAt("tenant", "runcmd"));
  expect(await cli("promote --min-ready 2 --wait 1")).toMatchObject(refused("gave up after 1 s"));
  expect(await promoteWhile(() => bootCanary(READY))).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("1 of the 2"),
  });
  expect(await stable()).toBe(revision);
});

test("--wait alone asks for one boot, and stops as soon as a platform step fails", async () => {
  await publish();
  const result = await promoteWhile(() => bootCanary(failedAt("platform", "a.sh")), "--wait 600");
  expect(result).toMatchObject(refused('"a.sh"'));
});

test("--wait promotes nothing if either channel moves meanwhile", async () => {
  const before = await stable();
  await publish();
  const bootTwo = () => Promise.all([READY, READY].map(bootCanary));
  expect(await promoteWhile(() => publish().then(bootTwo))).toMatchObject(refused("has moved on"));
  expect(await stable()).toBe(before);

  const waited = await publish();
  expect(await promoteWhile(() => publish("stable").then(bootTwo))).toMatchObject(
    refused("another change"),
  );
  expect(await stable()).not.toBe(waited);
});

test("--wait succeeds though the reply to its promotion is lost", async () => {
  const revision = await publish();
  await bootCanary(READY);
  let attempts = 0;
  await using relay = await startRelay(broker, async (_, pass, request) => {
    const reply = await pass();
    return request.method === "POST" && ++attempts === 1 ? hangUp(request) : reply;
  });
  expect(await relay.cli(["promote", "--wait", "600"])).toMatchObject({
    code: 0,
    stdout: `stable already serves ${revision}\n`,
  });
});
