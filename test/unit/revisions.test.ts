import { afterEach, expect, test, vi } from "vitest";
import { cacheRevisions } from "../../functions/broker/revisions.ts";
import { toBytes } from "../../shared/bytes.ts";
import { parseCatalog } from "../../shared/catalog/parse.ts";
import { marked } from "../support/catalog.ts";
import { check } from "../support/check.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { times } from "../support/times.ts";

const warm = await inProcessBroker();
const revision = await warm.publish(marked("a"));

afterEach(() => vi.useRealTimers());

test("fifty registrations and a guest on a cold broker read the revision once", async () => {
  const cold = await inProcessBroker({ store: warm.store, keys: warm.keys });
  cold.intercept = async ({ key }, proceed) => {
    // The read lasts until every request has come to need it.
    if (key.startsWith("revisions/"))
      await vi.waitUntil(
        () => cold.calls.filter((it) => it === "get channels").length > 50,
        20_000,
      );
    return proceed();
  };
  await Promise.all([...times(50, (n) => cold.register(`i${n}`)), cold.text("/vendor-data?os=a")]);
  expect(cold.calls.filter((it) => it === "get revisions")).toHaveLength(1);
});

test("a load is kept alive, and one that dies anyway holds nobody past its deadline", async () => {
  vi.useFakeTimers();
  const get = vi.fn(warm.store.get).mockReturnValueOnce(new Promise(() => {}));
  const inBackground = vi.fn();
  const open = cacheRevisions({ get }, Date.now, inBackground);
  const waiting = Promise.allSettled([open(revision), open(revision)]);
  await vi.advanceTimersByTimeAsync(9000);
  expect((await waiting).map(({ reason }) => reason.code)).toEqual(
    times(2, () => "store-unavailable"),
  );
  expect((await open(revision)).id).toBe(revision);
  expect([get.mock.calls.length, inBackground.mock.calls.length]).toEqual([2, 2]);
});

test("a failed load is not remembered", async () => {
  const get = vi.fn(warm.store.get).mockRejectedValueOnce(new Error("down"));
  const open = cacheRevisions({ get }, Date.now, () => {});
  await expect(open(revision)).rejects.toThrow("down");
  expect((await open(revision)).id).toBe(revision);
});

/** Returns the work's result, and how many turns the event loop took meanwhile. */
async function countingTurns(work) {
  let turns = 0;
  const ticker = setInterval(() => turns++);
  const result = await work().finally(() => clearInterval(ticker));
  return [result, turns];
}

test("a large catalog is checked and parsed in slices, and comes out whole", async () => {
  const script = `#!/bin/sh\n${'€ }]},{"name":'.repeat(6000)}}]},{`;
  const files = times(60, (n) => [
    [`${n}/layer.yaml`, `match: { os: os${n} }`],
    ...times(n % 3, (file) => [`${n}/${file}.sh`, script]),
  ]);
  const images = "[{ name: a, os: a }, { name: b, os: b, ids: [b] }]";
  const [{ catalog }, checkTurns] = await countingTurns(() =>
    check({ ...Object.fromEntries(files.flat()), "images.yaml": images }),
  );
  const json = JSON.stringify(catalog);
  const [parsed, parseTurns] = await countingTurns(() => parseCatalog(toBytes(json)));
  expect(JSON.stringify(parsed) === json).toBe(true);
  expect(checkTurns).toBeGreaterThanOrEqual(20);
  expect(parseTurns).toBeGreaterThanOrEqual(3);
});
