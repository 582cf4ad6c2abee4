import { inspect } from "node:util";
import { beforeEach, describe, expect, test } from "vitest";
import { BootsealClient } from "../../functions/client/client.ts";
import { BootsealError } from "../../shared/errors.ts";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { failedAt, sendReport } from "../support/reports.ts";
import { freePort, serve, startStandIn } from "../support/server.ts";

const RECORD = { delivery: "seed-url", selector: { os: "debian" } };

let broker;
let client;
let token;
let revision;
let sent;
/** What the network does with a request. `pass` sends it on to the broker. */
let network;

beforeEach(async () => {
  broker = await inProcessBroker({ keys: broker?.keys });
  revision = await broker.publish(marked("first"));
  token = broker.keys.tokens.admin;
  sent = [];
  network = (pass) => pass();
  client = new BootsealClient({
    url: "http://broker.test",
    token,
    fetch(url, init) {
      sent.push(url);
      return network(() => broker.request(url, init));
    },
  });
});

const codeOf = (call) =>
  call.then(
    () => "none",
    (error) => (error instanceof BootsealError ? error.code : error),
  );
const problem = (status, code) => Response.json({ code, detail: code }, { status });
const seedStatus = async ({ seedUrl }) => (await broker.request(`${seedUrl}meta-data`)).status;

/** Has the network misbehave for the next request alone. */
function next(behave) {
  sent = [];
  network = (pass) => {
    network = (it) => it();
    return behave(pass);
  };
}

async function loseReply(pass) {
  await pass();
  throw new TypeError("Network connection lost.");
}

describe("conditional writes", () => {
  test("a create leaves an instance that exists as it is", async () => {
    const { etag } = await client.createInstance("a", RECORD);
    expect(await codeOf(client.createInstance("a", RECORD))).toBe("precondition-failed");
    expect((await client.getInstance("a")).etag).toBe(etag);
  });

  test.each([
    ["putInstance", RECORD],
    ["replaceInstance", RECORD],
    ["updateInstance", {}],
    ["rebuildInstance", {}],
    ["replaceInstanceToken"],
    ["deleteInstance"],
  ])("%s takes only the current ETag", async (method, ...body) => {
    const stale = await client.createInstance("a", RECORD);
    const { etag } = await client.updateInstance("a", {});
    const write = (ifMatch) => codeOf(client[method]("a", ...body, { ifMatch }));
    expect(await Array.fromAsync([stale.etag, null, "", etag], write)).toEqual([
      "precondition-failed",
      "precondition-failed",
      "usage",
      "none",
    ]);
  });

  test("a proxy that drops the ETag does not make a write unconditional", async () => {
    next(async (pass) => new Response((await pass()).body));
    const { etag } = await client.createInstance("a", RECORD);
    expect(await codeOf(client.deleteInstance("a", { ifMatch: etag }))).toBe("precondition-failed");
  });
});

describe("user-data", () => {
  test.each([
    ["text", "\ufeffé\r\n", Buffer.from("\ufeffé\r\n")],
    ["text that looks like base64", "YWJj", Buffer.from("YWJj")],
    ["a view into bytes", new Uint8Array([1, 0, 255, 2]).subarray(1, 3), Buffer.from([0, 255])],
    ["base64", { base64: "YWJj" }, Buffer.from("abc")],
    ["the most that is allowed", Buffer.alloc(1 << 20, 251), Buffer.alloc(1 << 20, 251)],
  ])("%s reaches the guest byte for byte", async (_, userData, bytes) => {
    const { seedUrl } = await client.createInstance("a", { ...RECORD, userData });
    expect(bytes.equals(await (await broker.request(`${seedUrl}user-data`)).bytes())).toBe(true);
    expect(bytes.equals(await client.getUserData("a"))).toBe(true);
  });

  test("a patch keeps it unless it names it, and what cannot be sent as it is gets refused", async () => {
    const { userData } = await client.createInstance("a", { ...RECORD, userData: "a" });
    expect(await codeOf(client.updateInstance("a", { userData: "\ud800" }))).toBe("usage");
    for (const wrong of [userData, new ArrayBuffer(1), 1])
      expect(await codeOf(client.updateInstance("a", { userData: wrong }))).toBe("invalid-record");
    expect((await client.updateInstance("a", { userData: undefined })).userData).toEqual(userData);
    await client.updateInstance("a", { userData: null });
    expect(await client.getUserData("a")).toBeUndefined();
  });
});

test("a Map is not taken for an empty object, and what JSON cannot hold is not sent", async () => {
  const labels = new Map([["tier", "a"]]);
  const calls = [
    client.createRevision({ files: new Map(Object.entries(marked("a"))) }),
    client.createInstance("a", { ...RECORD, selector: { os: "debian", labels } }),
    client.listInstances({ labels }).next(),
    client.createInstance("a", { ...RECORD, metaData: { disk: 1n } }),
  ];
  expect([await Promise.all(calls.map(codeOf)), sent]).toEqual([Array(4).fill("usage"), []]);
});

describe("retries", () => {
  const FAULTS = [
    loseReply,
    () => problem(503, "store-unavailable"),
    () => new Response("", { status: 502 }),
  ];

  test.each([
    ["createInstance", "b", RECORD],
    ["putInstance", "a", RECORD],
    ["replaceInstance", "a", RECORD],
    ["updateInstance", "a", {}],
    ["rebuildInstance", "a"],
    ["replaceInstanceToken", "a"],
    ["deleteInstance", "a"],
    ["publish", "stable", { revision: "0".repeat(64) }],
    ["promote", "canary", { from: "stable" }],
    ["rollback", "stable"],
    ["deleteChannel", "stable"],
    ["prune"],
  ])("%s is never sent twice", async (method, ...args) => {
    await client.createInstance("a", RECORD);
    for (const fault of FAULTS) {
      next(fault);
      expect(await codeOf(client[method](...args))).toMatch(/^(unreachable|store-unavailable)$/);
      expect(sent).toHaveLength(1);
    }
  });

  test("a read and an upload outlast a fault, and a read stops after its attempts", async () => {
    next(FAULTS[1]);
    expect((await client.getChannel("stable")).revision).toBe(revision);
    next(loseReply);
    expect((await client.createRevision({ files: marked("first") })).revision).toBe(revision);
    [sent, network] = [[], FAULTS[2]];
    expect(await codeOf(client.getChannel("stable", { attempts: 2 }))).toBe("unreachable");
    expect(sent).toHaveLength(2);
  });

  test("a write is sent again while the broker is indexing", async () => {
    next(() => problem(503, "indexing"));
    expect((await client.promote("canary", { from: "stable" })).revision).toBe(revision);
  });

  test("a conditional call that arrives late cannot end the token that its repeat returned", async () => {
    const { etag } = await client.createInstance("a", RECORD);
    let late;
    next((pass) => {
      late = pass;
      throw new TypeError("Network connection lost.");
    });
    const rebuild = () => client.rebuildInstance("a", {}, { ifMatch: etag });
    expect(await codeOf(rebuild())).toBe("unreachable");
    const rebuilt = await rebuild();
    expect([(await late()).status, await seedStatus(rebuilt)]).toEqual([412, 200]);
  });
});

describe("lists and waits", () => {
  test("a list follows empty pages, names each instance once, and fetches only what is read", async () => {
    const pages = [
      { instances: ["a"], cursor: "&1" },
      { instances: [], cursor: "2" },
      { instances: ["a", "b"] },
    ];
    network = () => Response.json(pages[sent.length - 1]);
    const list = client.listInstances({ labels: { tier: "a&b" } });
    expect([(await list.next()).value, sent.length]).toEqual(["a", 1]);
    expect(await Array.fromAsync(list)).toEqual(["b"]);
    expect(Object.fromEntries(new URL(sent[1]).searchParams)).toMatchObject({
      cursor: "&1",
      "label.tier": "a&b",
    });
  });

  test.each([
    { os: "" },
    { labels: { tier: "" } },
    { revision: "" },
    { stat: "ready" },
    { state: null },
  ])("the filter %j is refused, and does not list everything", async (filter) => {
    expect(await codeOf(client.listInstances(filter).next())).toBe("invalid-request");
  });

  test("a wait outlasts an outage, and returns a failed boot", async () => {
    const { token } = await client.createInstance("a", RECORD);
    next(loseReply);
    const reasons = [];
    const { status } = await client.waitForReport("a", {
      onRetry({ code }) {
        reasons.push(code);
        if (code === "not-reported") void sendReport(broker, token, failedAt("tenant", "runcmd"));
      },
    });
    expect([status.state, ...reasons.slice(0, 2)]).toEqual([
      "failed",
      "unreachable",
      "not-reported",
    ]);
  });

  test("a wait ends at its limit, on a signal, and for an unknown instance", async () => {
    await client.createInstance("a", RECORD);
    expect(await codeOf(client.waitForReport("a", { waitMs: 0 }))).toBe("not-reported");
    const stop = new AbortController();
    const options = { signal: stop.signal, onRetry: () => setTimeout(() => stop.abort()) };
    expect(await codeOf(client.waitForReport("a", options))).toBe("aborted");
    expect(await codeOf(client.waitForReport("b"))).toBe("unknown-instance");
    expect(await codeOf(client.waitForReport("a", { waitMs: Number.NaN }))).toBe("usage");
  });
});

describe("names and the token", () => {
  test.each([
    "a/token",
    "../channels/stable",
    "a?secrets=true",
    "a#",
    "%2e%2e",
    "a\\b",
    "\t..",
    "\ud800",
  ])("the id %j stays one segment", async (id) => {
    expect(await codeOf(client.getInstance(id))).toBe("invalid-request");
    expect(new URL(sent[0]).href).toMatch(/^http:\/\/broker\.test\/v1\/instances\/[^/?#]+$/);
  });

  test.each(["", ".", "..", undefined, null])("the id %j is not sent", async (id) => {
    expect([await codeOf(client.deleteInstance(id)), sent]).toEqual(["usage", []]);
  });

  test.each([
    { url: "broker.test" },
    { url: "file:///a" },
    { url: "http://ada:hunter2@broker.test" },
    { url: "http://broker.test/?hunter2" },
    { token: undefined },
    { token: "hunter2\nmore" },
    { timeoutMs: -1 },
    { attempts: 0 },
  ])("the options %j are refused, and not quoted", (wrong) => {
    expect(() => new BootsealClient({ url: "http://broker.test", token, ...wrong })).toThrow(
      expect.objectContaining({ code: "usage", message: expect.not.stringContaining("hunter2") }),
    );
  });

  test("neither an error nor the client shows the token", async () => {
    const faults = [
      () => Promise.reject(Object.assign(new Error(`Bearer ${token}`), { headers: { token } })),
      () =>
        Response.json(
          { code: "internal", detail: token, errors: [{ field: token, message: token }] },
          { status: 500 },
        ),
      () => new Response(token),
    ];
    for (const fault of faults) {
      next(fault);
      const error = await client.prune().catch((it) => it);
      expect(error).toBeInstanceOf(BootsealError);
      expect(inspect([error, client], { depth: 9, showHidden: true })).not.toContain(token);
    }
  });
});

describe("over a real connection", () => {
  const connectTo = (url, options = {}) => new BootsealClient({ url, token, ...options });

  test("a redirect is not followed, and the URL's path is kept", async () => {
    await using other = await startStandIn(() => "{}");
    await using front = await startStandIn(() => ({
      status: 307,
      headers: { location: other.url },
    }));
    expect(await codeOf(connectTo(`${front.url}/boot/`).getChannel("a"))).toBe("failed");
    expect([front.requests[0].url, other.requests]).toEqual(["/boot/v1/channels/a", []]);
  });

  test("a reply that stalls ends at the time-out, or on either signal", async () => {
    let stop = new AbortController();
    await using stalling = await serve((_, response) => response.write("{", () => stop.abort()));
    expect(await codeOf(connectTo(stalling.url, { timeoutMs: 50 }).getChannel("a"))).toBe(
      "unreachable",
    );
    const idle = { signal: new AbortController().signal };
    stop = new AbortController();
    expect(
      await codeOf(connectTo(stalling.url, idle).getChannel("a", { signal: stop.signal })),
    ).toBe("aborted");
    stop = new AbortController();
    expect(
      await codeOf(connectTo(stalling.url, { signal: stop.signal }).getChannel("a", idle)),
    ).toBe("aborted");
  });

  test("a refused connection is reported at once", async () => {
    const reasons = [];
    const down = connectTo(`http://127.0.0.1:${await freePort()}`, {
      onRetry: (it) => reasons.push(it),
    });
    expect([await codeOf(down.getChannel("a")), reasons]).toEqual(["unreachable", []]);
  });
});
