import { afterEach, describe, expect, test, vi } from "vitest";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";

const POINTER_EXPIRED = 5001;
const RECORD = { delivery: "seed-url", selector: { os: "a" } };
const damage = (change) => async (call, proceed) => {
  const result = await proceed();
  if (call.method !== "get" || !result) throw new Error("checksum mismatch");
  return { ...result, body: change(result.body.slice()) };
};
const FAULTS = {
  down: () => Promise.reject(new Error("ECONNREFUSED")),
  throttling: () => Promise.reject(Object.assign(new Error("slow down"), { statusCode: 429 })),
  // A fake clock makes the broker's deadlines pass at once.
  silent: () => new Promise(() => setImmediate(() => vi.advanceTimersByTime(30_000))),
  "losing its answer": (_, proceed) =>
    proceed().then(() => Promise.reject(new Error("ECONNRESET"))),
  "flipping a bit": damage((body) => body.with(-8, body.at(-8) ^ 1)),
  "cutting data short": damage((body) => body.subarray(0, -1)),
  "returning nothing": damage(() => new Uint8Array()),
};
const healthy = (_, proceed) => proceed();
const markOf = async (broker) =>
  /final_message: (\w+)/.exec(await broker.text("/vendor-data?os=a"))?.[1];

afterEach(() => vi.useRealTimers());

describe.each(Object.entries(FAULTS))("with the store %s", (_, fault) => {
  test("image routes keep serving, the rest say 503, and all recover", async () => {
    const broker = await inProcessBroker();
    await broker.publish(marked("good"));
    const { seedUrl } = await broker.register("a");
    await markOf(broker);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    Object.assign(broker, { intercept: fault, offset: POINTER_EXPIRED });

    expect(await markOf(broker)).toBe("good");
    for (const path of ["/image-data?os=unseen", "/ignition?os=a", "/healthz"]) {
      expect((await broker.request(path)).status).toBe(200);
    }
    const seed = await broker.request(`${seedUrl}meta-data`);
    expect([seed.status, seed.headers.get("retry-after")]).toEqual([503, "2"]);
    expect((await broker.api("PUT", "/v1/instances/a", RECORD)).status).toBe(503);
    expect(broker.log).toContainEqual(
      expect.objectContaining({ warning: "stale-channel", channel: "stable" }),
    );

    broker.intercept = healthy;
    await broker.publish(marked("next"));
    expect([await markOf(broker), await broker.text(`${seedUrl}meta-data`)]).toEqual([
      "next",
      "instance-id: a\n",
    ]);
  });

  test("at each step of a publish, a registration and a cold start, it is a 503 and nothing is half done", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    let step = 0;
    for (let reached = true; reached; step++) {
      const first = await inProcessBroker();
      await first.publish(marked("old"));
      const [writer, cold, reader] = await Promise.all(
        [1, 2, 3].map(() => inProcessBroker({ store: first.store, keys: first.keys })),
      );
      let calls = 0;
      writer.intercept = (call, proceed) => (calls++ === step ? fault : healthy)(call, proceed);
      cold.intercept = writer.intercept;

      const upload = await writer.api("POST", "/v1/revisions", { files: marked("new") });
      const move =
        upload.status < 300 &&
        (await writer.api("PUT", "/v1/channels/stable", { revision: upload.body.revision }));
      const created = await writer.api("PUT", "/v1/instances/a", RECORD);
      const image = await cold.request("/vendor-data?os=a");
      reached = calls > step;

      const failures = [upload, move, created, image].filter(
        (reply) => reply && reply.status >= 300,
      );
      // A change stands even if the clearing up after it fails.
      const mayPass =
        !reached || /^(?:delete|list holds)/.test([...writer.calls, ...cold.calls][step]);
      // A revision or a base is read again after a failed write, and may turn out to be there.
      const landed =
        /^put (?:revisions|bases)/.test(writer.calls[step]) &&
        ![FAULTS.down, FAULTS.throttling, FAULTS.silent].includes(fault);
      expect(failures.map(({ status }) => status)).toEqual(mayPass || landed ? [] : [503]);
      const mark = await markOf(reader);
      expect(move.status === 200 ? ["new"] : ["old", "new"]).toContain(mark);
      expect(await reader.text("/ignition?os=a")).toContain(btoa(marked(mark)["10-mark/mark.ign"]));
      if (created.status === 201)
        expect(await reader.text(`${created.body.seedUrl}vendor-data`)).toContain(
          `final_message: ${mark}`,
        );
      const { status, body } = await reader.api("GET", "/v1/instances/a");
      const { revision } =
        status === 200 ? body : (await reader.api("GET", "/v1/channels/stable")).body;
      const health = await reader.api("GET", `/v1/revisions/${revision}/health`);
      expect(health.body.pending).toBe(status === 200 ? 1 : 0);
    }
    expect(step).toBeGreaterThan(10);
  });
});

describe("Nova, which waits five seconds and does not retry,", () => {
  /**
   * Asks a broker whose every read takes `readMs` on a fake clock, and gives the reply with the
   * time it took.
   */
  async function askSlow(broker, readMs) {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
    let reads = 0;
    broker.intercept = async (_, proceed) => {
      reads++;
      await new Promise((done) => setTimeout(done, readMs));
      reads--;
      return proceed();
    };
    const started = Date.now();
    let response;
    askAsNova(broker).then((it) => {
      response = it;
    });
    while (!response) {
      // The clock moves only while the broker waits for a read.
      if (reads > 0) await vi.advanceTimersByTimeAsync(100);
      await new Promise(setImmediate);
    }
    return { response, ms: Date.now() - started };
  }
  const askAsNova = (broker) =>
    broker.request("/openstack/vendor-data", {
      method: "POST",
      headers: { authorization: `Bearer ${broker.keys.tokens.nova}` },
      body: '{"image-id": null}',
    });
  async function brokers() {
    const warm = await inProcessBroker();
    await warm.publish(marked("good"));
    await markOf(warm);
    return { warm, cold: await inProcessBroker({ store: warm.store, keys: warm.keys }) };
  }

  test.each([
    ["cold", 1500, 200],
    ["cold", 3000, 503],
    ["cold", 60_000, 503],
    ["warm", 60_000, 200],
  ])(
    "is answered in time by a %s broker whose reads take %i ms, with %i",
    async (state, readMs, status) => {
      const broker = (await brokers())[state];
      broker.offset = POINTER_EXPIRED;
      const { response, ms } = await askSlow(broker, readMs);
      expect(ms).toBeLessThan(4500);
      expect([response.status, await response.text()]).toEqual([
        status,
        expect.stringContaining(status === 200 ? "final_message: good" : "store-unavailable"),
      ]);
    },
  );

  test("finds the broker warm after a 503, since the reads went on", async () => {
    const { cold } = await brokers();
    await askSlow(cold, 3000);
    expect(cold.log.at(-1)).toMatchObject({ status: 503, outcome: "store-unavailable" });
    await vi.advanceTimersByTimeAsync(2500);
    cold.intercept = healthy;
    expect((await askAsNova(cold)).status).toBe(200);
    expect(cold.calls.filter((it) => it === "get revisions")).toHaveLength(1);
  });
});

test("another broker's publish shows within five seconds", async () => {
  const writer = await inProcessBroker();
  await writer.publish(marked("one"));
  const reader = await inProcessBroker({ store: writer.store, keys: writer.keys });
  await markOf(reader);
  await writer.publish(marked("two"));
  reader.offset = POINTER_EXPIRED;
  expect(await markOf(reader)).toBe("two");
});

test("a slow refresh that a publish overtakes does not bring back the old revision", async () => {
  const broker = await inProcessBroker();
  await broker.publish(marked("old"));
  await markOf(broker);
  const gate = Promise.withResolvers();
  broker.offset = POINTER_EXPIRED;
  broker.intercept = async (_, proceed) => {
    broker.intercept = healthy;
    const answer = await proceed();
    return gate.promise.then(() => answer);
  };
  const slow = markOf(broker);
  await broker.publish(marked("new"));
  expect(await markOf(broker)).toBe("new");
  gate.resolve();
  await slow;
  expect(await markOf(broker)).toBe("new");
});

test("a record that the store returns under another's key is not served", async () => {
  const broker = await inProcessBroker();
  await broker.publish(marked("a"));
  await Promise.all([broker.register("mine"), broker.register("yours")]);
  broker.intercept = () => broker.store.get("instances/yours");
  expect((await broker.api("GET", "/v1/instances/mine")).body.code).toBe("store-damaged");
});

test("publishing again mends a damaged revision, and a damaged instance can be deleted", async () => {
  const broker = await inProcessBroker();
  const revision = await broker.publish(marked("a"));
  await broker.register("a");
  for (const key of [`revisions/${revision}`, "instances/a"]) {
    await broker.store.put(key, new Uint8Array(9), (await broker.store.get(key)).etag);
  }
  await broker.publish(marked("a"));
  expect(await markOf(await inProcessBroker({ store: broker.store }))).toBe("a");
  expect((await broker.api("DELETE", "/v1/instances/a")).status).toBe(204);
});

test("a cold start reads the store twice, a warm image route never, and a warm seed route once", async () => {
  const first = await inProcessBroker();
  await first.publish(marked("a"));
  const { seedUrl } = await first.register("a");
  const broker = await inProcessBroker({ store: first.store, keys: first.keys });
  const callsOf = async (...paths) => {
    await Promise.all(paths.map(broker.text));
    return broker.calls.splice(0);
  };
  expect(await callsOf("/image-data?os=a", "/vendor-data?os=b")).toEqual([
    "get channels",
    "get revisions",
  ]);
  broker.offset = POINTER_EXPIRED;
  expect(await callsOf("/image-data?os=a", "/ignition?os=b")).toEqual(["get channels"]);
  broker.offset = -60_000;
  expect(await callsOf("/image-data?os=c&nonce=0123456789abcdef", "/vendor-data?os=d")).toEqual([]);
  expect(await callsOf(`${seedUrl}vendor-data`)).toEqual(["get instances", "get bases"]);
  expect(await callsOf(`${seedUrl}vendor-data`)).toEqual(["get instances"]);
});

test("a signature is never reused for more than a minute", async () => {
  const broker = await inProcessBroker();
  await broker.publish(marked("a"));
  const first = await broker.text("/image-data?os=a");
  expect(await broker.text("/image-data?os=a")).toBe(first);
  broker.offset = 60_001;
  await broker.text("/healthz");
  expect(await broker.text("/image-data?os=a")).not.toBe(first);
});
