import { afterEach, expect, test, vi } from "vitest";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";

const POINTER_EXPIRED = 5001;

afterEach(() => vi.useRealTimers());

test.each([
  ["canary", "unknown-channel"],
  ["stable", "nothing-published"],
])("once %s is deleted it is %s, and no outage brings it back", async (channel, code) => {
  const broker = await inProcessBroker();
  await broker.publish(marked("doomed"), channel);
  const ask = () => broker.text(`/vendor-data?os=a&channel=${channel}`);
  expect(await ask()).toContain("doomed");

  await broker.store.delete(`channels/${channel}`);
  broker.offset += POINTER_EXPIRED;
  expect(JSON.parse(await ask()).code).toBe(code);
  expect(broker.log.filter(({ warning }) => warning)).toEqual([]);

  broker.offset += POINTER_EXPIRED;
  broker.intercept = () => Promise.reject(new Error("down"));
  expect(JSON.parse(await ask()).code).toBe("store-unavailable");
});

/** A broker that serves "old", and has yet to learn that another one has published "new". */
async function overtakenBroker() {
  const writer = await inProcessBroker();
  await writer.publish(marked("old"));
  // Only the test moves this clock.
  vi.useFakeTimers({ toFake: ["Date"] });
  const broker = await inProcessBroker({ store: writer.store, keys: writer.keys });
  const mark = async () => /final_message: (\w+)/.exec(await broker.text("/vendor-data?os=a"))[1];
  await mark();
  await writer.publish(marked("new"));
  broker.calls.length = 0;
  return { broker, mark };
}

test("a busy broker loads another's move while it answers, and before five seconds are up", async () => {
  const { broker, mark } = await overtakenBroker();
  broker.offset = 2999;
  expect([await mark(), broker.calls]).toEqual(["old", []]);

  const load = Promise.withResolvers();
  broker.intercept = ({ key }, proceed) =>
    key.startsWith("revisions/") ? load.promise.then(proceed) : proceed();
  // With timers stopped, a guest that waited for the load would never be answered.
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"], now: Date.now() });
  for (broker.offset of [3000, 4000, 4999]) expect(await mark()).toBe("old");
  load.resolve();
  await vi.waitUntil(async () => (await mark()) === "new", { timeout: 30_000, interval: 0 });
  expect(broker.calls).toEqual(["get channels", "get revisions"]);
});

test("a broker that has been quiet for five seconds does not answer from the old revision", async () => {
  const { broker, mark } = await overtakenBroker();
  broker.offset = 5000;
  expect(await mark()).toBe("new");
});

test("an early read that fails is repeated once a second, and not for each guest", async () => {
  const { broker, mark } = await overtakenBroker();
  broker.intercept = () => Promise.reject(new Error("down"));
  for (broker.offset = 3000; broker.offset < 5000; broker.offset += 100) {
    expect(await mark()).toBe("old");
    await new Promise(setImmediate);
  }
  expect(broker.calls).toEqual(["get channels", "get channels"]);
});
