// Local workerd neither throttles R2 nor keeps data points, so these bindings are stand-ins.
import { afterEach, expect, test, vi } from "vitest";
import { createLog } from "../../functions/hosts/cloudflare/log.ts";
import { createR2Store } from "../../functions/hosts/cloudflare/r2-store.ts";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

async function putAfter(...failures) {
  vi.useFakeTimers();
  const put = vi.fn(async () => {
    if (failures.length > 0) throw new Error(failures.shift());
    return {};
  });
  const result = createR2Store({ put })
    .put("key", Uint8Array.of(1), "etag")
    .catch(({ message }) => message);
  await vi.runAllTimersAsync();
  return [await result, put.mock.calls.length];
}

test("a write is repeated only when R2 has throttled it, and not for ever", async () => {
  const throttled = "put: slow down (10058)";
  expect(await putAfter(throttled, throttled)).toEqual([true, 3]);
  expect(await putAfter(...Array(9).fill(throttled))).toEqual([throttled, 4]);
  expect(await putAfter("put: internal error (10001)")).toEqual(["put: internal error (10001)", 1]);
});

test("a new object waits for a delete that is under way, but not for one that was cut short", async () => {
  vi.useFakeTimers();
  async function createOver(ageMs) {
    const empty = { size: 0, etag: "empty", uploaded: new Date(Date.now() - ageMs) };
    const put = async (_key, _body, { onlyIf }) => (onlyIf.etagMatches === "empty" ? {} : null);
    const store = createR2Store({ put, head: async () => empty });
    const result = store.put("key", Uint8Array.of(1)).catch(({ message }) => message);
    await vi.runAllTimersAsync();
    return result;
  }
  expect([await createOver(0), await createOver(61_000)]).toEqual([
    "key is still being deleted",
    true,
  ]);
});

test("a log line becomes one data point, and loses its selector if that would not fit", () => {
  vi.spyOn(console, "log").mockImplementation(() => {});
  const points = [];
  const log = createLog({ writeDataPoint: (point) => points.push(point) });
  const line = { id: "1", route: "/ignition", outcome: "ok", status: 200, ms: 3 };
  log({ ...line, selector: { os: "a" } });
  log({ ...line, selector: { os: "€".repeat(8000) } });
  expect(points.map(({ blobs }) => JSON.parse(blobs[0]))).toEqual([
    { ...line, selector: { os: "a" } },
    line,
  ]);
  expect(points[0]).toMatchObject({ indexes: ["ok"], doubles: [200, 3] });
});
