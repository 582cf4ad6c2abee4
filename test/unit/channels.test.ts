import * as fc from "fast-check";
import { expect, test } from "vitest";
import { previousRevision, wasRolledBack } from "../../shared/store/channels.ts";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";

const STABLE = "/v1/channels/stable";

test("a rollback passes over a revision that was published twice and rolled back", async () => {
  const broker = await inProcessBroker();
  const revisions = [];
  for (const mark of "abcb") revisions.push(await broker.publish(marked(mark)));
  const back = async () => (await broker.api("POST", `${STABLE}/rollback`)).body;
  expect([(await back()).revision, (await back()).revision, (await back()).code]).toEqual([
    revisions[2],
    revisions[0],
    "conflict",
  ]);
});

test("after any moves, a rollback goes to a revision that has not been rolled back", async () => {
  const step = fc.tuple(fc.constantFrom("publish", "rollback"), fc.constantFrom(..."abcd", ""));
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 30, size: "max" }), (steps) => {
      const channel = { revision: "a", history: [{ action: "publish", revision: "a" }] };
      const left = new Set();
      for (const [action, named] of steps) {
        const previous = previousRevision(channel);
        expect([...left, channel.revision]).not.toContain(previous);
        for (const it of left) expect(wasRolledBack(channel, it)).toBe(true);
        const revision = named || previous;
        if (!revision || revision === channel.revision) continue;
        if (action === "rollback") left.add(channel.revision);
        left.delete(revision);
        channel.revision = revision;
        channel.history.unshift({ action, revision });
      }
    }),
    { numRuns: 1000, seed: 1 },
  );
});

async function brokerWithChannel(text) {
  const broker = await inProcessBroker();
  const revision = await broker.publish(marked("a"));
  const { etag } = await broker.store.get("channels/stable");
  await broker.store.put("channels/stable", new TextEncoder().encode(text), etag);
  return { broker, revision };
}

test("a damaged channel is replaced, but not by a move that relies on what it held", async () => {
  const { broker, revision } = await brokerWithChannel("rubbish");
  for (const refused of [
    await broker.api("PUT", STABLE, { revision, expected: revision }),
    await broker.api("POST", `${STABLE}/rollback`),
  ])
    expect(refused.body.code).toBe("store-damaged");
  expect((await broker.api("PUT", STABLE, { revision })).body.history).toHaveLength(1);
  expect(await broker.text("/vendor-data?os=a")).toContain("final_message: a");
});

test("a channel that a newer Bootseal wrote is not replaced", async () => {
  const { broker, revision } = await brokerWithChannel("bootseal 3 channels/stable 0\n{}");
  const before = await broker.store.get("channels/stable");
  expect((await broker.api("PUT", STABLE, { revision })).body.code).toBe("store-damaged");
  expect(await broker.store.get("channels/stable")).toEqual(before);
});
