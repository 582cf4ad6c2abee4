import { join } from "node:path";
import { build } from "esbuild";
import { afterAll, expect, test, vi } from "vitest";
import { BUNDLES } from "../../infra/build/bundles.ts";
import { marked } from "../support/catalog.ts";
import { createClient } from "../support/client.ts";
import { makeKeys } from "../support/keys.ts";
import { ROOT } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

// A thread cannot load the source, which imports Python and shell as text.
const folder = await scratchFolder("api-thread");
const modules = ["create-broker", "hosts/node/api-thread", "hosts/node/sqlite-store"];
const contents = modules.map((it) => `export * from "./functions/${it}.ts";`).join("\n");
await build({
  ...BUNDLES["dist/node"],
  entryPoints: [],
  stdin: { contents, resolveDir: ROOT },
  outdir: folder,
  outExtension: { ".js": ".mjs" },
});
const { apiInThread, createBroker, openSqliteStore } = await import(join(folder, "stdin.mjs"));

const keys = await makeKeys();
const store = openSqliteStore(":memory:");
const calls = [];
const log = [];
const watched = ["get", "put", "delete", "list"].map((method) => [
  method,
  (key, ...rest) => {
    calls.push(`${method} ${key.split("/")[0]}`);
    return store[method](key, ...rest);
  },
]);
const { fetch } = createBroker({
  environment: keys.secrets,
  openStore: () => Object.fromEntries(watched),
  log: (line) => log.push(line),
  answerApi: apiInThread(keys.secrets),
});
const broker = createClient("http://broker.test", keys, fetch);
const post = (body, token = keys.tokens.admin) =>
  broker.request("/v1/revisions", {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: new ReadableStream(body, { highWaterMark: 0 }),
    duplex: "half",
  });

const threads = [];
process.on("worker", (worker) => threads.push(worker));
afterAll(() => Promise.all(threads.map((it) => it.terminate())));

test("the guests' thread does none of the API's work, and logs it", async () => {
  const parse = vi.spyOn(JSON, "parse");
  const revision = await broker.upload(marked("unparsed"));
  await broker.register("a", { revision });
  const parsed = () => parse.mock.calls.filter(([text]) => text.includes("unparsed")).length;
  expect([threads.length, parsed()]).toEqual([1, 0]);
  // The one parse is this test's own, of the reply.
  expect((await broker.api("GET", `/v1/revisions/${revision}`)).body.layers).toHaveLength(1);
  expect(parsed()).toBe(1);
  parse.mockRestore();
  expect(log[0]).toMatchObject({ route: "/v1/revisions", status: 201, caller: "admin", revision });
});

test("once a move is answered, guests get it, and none waits for its revision to load", async () => {
  for (const mark of ["one", "two"]) {
    await broker.publish(marked(mark));
    calls.length = 0;
    expect(await broker.text("/vendor-data?os=a")).toContain(mark);
    expect(calls).toEqual(["get channels"]);
  }
});

test("once the thread has deleted a channel, guests no longer get it", async () => {
  await broker.publish(marked("doomed"), "canary");
  const ask = () => broker.text("/vendor-data?os=a&channel=canary");
  expect(await ask()).toContain("doomed");
  // This is the message that the thread's store sends.
  threads[0].emit("message", { id: 0, name: "delete", args: ["channels/canary"] });
  await vi.waitUntil(async () => (await ask()).includes("unknown-channel"), 2000);
});

test("the body of an unknown caller is not read, and a broken one is refused", async () => {
  const pull = vi.fn((stream) => stream.error(new Error("reset")));
  expect([(await post({ pull }, "wrong")).status, pull.mock.calls.length]).toEqual([401, 0]);
  expect(await (await post({ pull })).text()).toContain("the body was cut short");
});

test("a body that comes as one large chunk arrives whole", async () => {
  const files = marked("whole");
  const body = new TextEncoder().encode(JSON.stringify({ files }).padStart(3 * 2 ** 20 + 50));
  const reply = await post({
    start(stream) {
      stream.enqueue(body);
      stream.close();
    },
  });
  expect((await reply.json()).revision).toBe(await broker.upload(files));
});

test("if the thread crashes, its callers get a 503 and the next call starts another", async () => {
  // The thread cannot take this message apart, and throws.
  expect((await post({ pull: () => threads[0].postMessage(null) })).status).toBe(503);
  expect((await broker.api("GET", "/v1/channels")).body.channels).toEqual(["stable"]);
});
