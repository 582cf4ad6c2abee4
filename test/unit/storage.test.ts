import { randomBytes } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { applyDifference, differenceFrom } from "../../shared/instances/difference.ts";
import { listAll } from "../../shared/store/object-store.ts";
import { cloudConfig, ignition, marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { countsOf, failedAt, healthOf, sendReport } from "../support/reports.ts";
import { ed25519Key } from "../support/ssh-keys.ts";

const USER_DATA = randomBytes(500_000).toString("base64");
const LINES = Array.from({ length: 6000 }, (_, n) => `a line of the platform's, number ${n}`);

async function sizeOf(store, prefix) {
  let size = 0;
  for (const key of await listAll(store, prefix)) size += (await store.get(key)).body.length;
  return size;
}

test("any text comes back whole from its difference to any base", async () => {
  const piece = fc.constantFrom(
    "\\n",
    '"}',
    "\\",
    "n",
    "é😀",
    "😀".repeat(1500),
    "a long line that both texts have\\n",
  );
  const text = fc.string({ unit: piece, maxLength: 40 });
  await fc.assert(
    fc.property(text, text, (base, other) => {
      expect(applyDifference(base, JSON.parse(JSON.stringify(differenceFrom(base)(other))))).toBe(
        other,
      );
    }),
    { numRuns: 2000, seed: 1 },
  );
});

test.each([
  ["a script", "a.sh", `#!/bin/sh\n${LINES.map((line) => `# ${line}\n`).join("")}`],
  ["a file", "a.yaml", cloudConfig(`write_files: [{ path: /a, content: "${LINES.join("\\n")}" }]`)],
  ["settings", "a.yaml", cloudConfig(`ntp: { servers: ${JSON.stringify(LINES)} }`)],
  [
    "an Ignition config",
    "a.ign",
    ignition({
      storage: {
        files: [{ path: "/a", contents: { source: `data:;base64,${btoa(LINES.join())}` } }],
      },
    }),
  ],
])("a layer with %s is stored once, whatever its instances ask for", async (_, name, content) => {
  const broker = await inProcessBroker();
  await broker.publish({ "10-a/layer.yaml": "", [`10-a/${name}`]: content });
  for (let n = 0; n < 10; n++) {
    await broker.register(`vm-${n}`, {
      hostname: `vm-${n}`,
      sshKeys: [ed25519Key()],
      admin: {
        name: n ? `user${n}` : "root",
        passwordHash: `$6$salt$0123456789abcdef${n}`,
        passwordLogin: true,
      },
      platform: { "own.yaml": cloudConfig(`runcmd: [echo ${n}]\nwrite_files: [{ path: /b${n} }]`) },
    });
  }
  expect(await listAll(broker.store, "bases/")).toHaveLength(1);
  expect(
    (await sizeOf(broker.store, "instances/")) + (await sizeOf(broker.store, "parts/")),
  ).toBeLessThan(10 * 4096);
  expect(
    (await broker.store.get((await listAll(broker.store, "bases/"))[0])).body.join(),
  ).not.toContain(Buffer.from("$6$salt").join());
});

test("large user-data is read only by the requests that return it, and is stored once", async () => {
  const broker = await inProcessBroker();
  await broker.publish(marked("a"));
  const { token } = await broker.register("a", { userData: USER_DATA });
  broker.calls.length = 0;
  for (const part of ["meta-data", "vendor-data", "network-config"])
    expect((await broker.request(`/seed/${token}/${part}`)).status).toBe(200);
  await broker.api("PATCH", "/v1/instances/a", { hostname: "b" });
  await sendReport(broker, token);
  const { body } = await broker.api("POST", "/v1/instances/a/rebuild");
  expect(body.userData.size).toBe(500_000);
  expect(broker.calls.filter((call) => call.endsWith("parts"))).toEqual([]);

  await broker.register("a", { userData: USER_DATA });
  expect(await listAll(broker.store, "parts/")).toHaveLength(1);
  await broker.api("DELETE", "/v1/instances/a");
  expect(await listAll(broker.store, "parts/")).toEqual([]);
});

test("a delete that is repeated after an outage erases the user-data that it had left", async () => {
  const broker = await inProcessBroker();
  await broker.publish(marked("a"));
  await broker.register("a", { userData: USER_DATA });
  broker.intercept = ({ key }, proceed) =>
    key.startsWith("parts/") ? Promise.reject(new Error("down")) : proceed();
  expect((await broker.api("DELETE", "/v1/instances/a")).status).toBe(503);
  broker.intercept = (_, proceed) => proceed();
  expect((await broker.api("DELETE", "/v1/instances/a")).status).toBe(404);
  expect(await listAll(broker.store, "parts/")).toEqual([]);
});

test.each(["bases/", "parts/"])(
  "a lost or damaged object under %s is a 503, until the instance is written again",
  async (prefix) => {
    for (const spoil of [
      (store, key) => store.delete(key),
      async (store, key) => store.put(key, new Uint8Array(9), (await store.get(key)).etag),
    ]) {
      const broker = await inProcessBroker();
      await broker.publish(marked("a"));
      const { seedUrl } = await broker.register("a", { userData: USER_DATA });
      await spoil(broker.store, (await listAll(broker.store, prefix))[0]);
      expect((await (await broker.request(`${seedUrl}ignition`)).json()).code).toBe(
        "store-damaged",
      );
      await broker.register("a", { userData: USER_DATA });
      expect((await broker.request(`${seedUrl}ignition`)).status).toBe(200);
    }
  },
);

test("deleting a damaged instance takes its user-data, and its place in the counts", async () => {
  const broker = await inProcessBroker();
  const revision = await broker.publish(marked("a"));
  for (const id of ["a", "a-1"]) await broker.register(id, { userData: USER_DATA });
  await broker.store.put(
    "instances/a",
    new Uint8Array(9),
    (await broker.store.get("instances/a")).etag,
  );
  expect((await broker.api("DELETE", "/v1/instances/a")).status).toBe(204);
  expect(await listAll(broker.store, "parts/")).toEqual([expect.stringContaining("parts/a-1/")]);
  expect((await healthOf(broker, revision)).pending).toBe(1);
});

test("reports that come at once write no key in common, and health reads no instance", async () => {
  const broker = await inProcessBroker();
  const revision = await broker.publish(marked("a"));
  const tokens = [];
  for (let n = 0; n < 200; n++) tokens.push((await broker.register(`vm-${n}`)).token);
  const written = new Set();
  broker.intercept = ({ method, key }, proceed) => {
    if (method === "put" || method === "delete") written.add(key);
    return proceed();
  };
  await Promise.all(
    tokens.map((token, n) =>
      sendReport(broker, token, n % 4 ? undefined : failedAt("platform", "a.sh")),
    ),
  );
  expect([...written].filter((key) => !/\/vm-\d+(?:,|$)/.test(key))).toEqual([]);

  broker.calls.length = 0;
  await healthOf(broker, revision);
  expect(broker.calls.filter((call) => call.startsWith("get"))).toEqual([
    "get enrolled",
    "get census",
    "get census",
  ]);
  expect(await countsOf(broker, revision)).toEqual(
    Array(2).fill({ pending: 0, ready: 150, failed: 50 }),
  );
});

test("the log has a report's state once, and none of its text", async () => {
  const broker = await inProcessBroker();
  await broker.publish(marked("a"));
  const { token } = await broker.register("a");
  for (const _ of [1, 2]) await sendReport(broker, token, failedAt("tenant", "a guest's word"));
  expect(broker.log.slice(-2)).toMatchObject([
    { route: "/seed/{token}/report", instance: "a", report: "failed" },
    { report: undefined, status: 204 },
  ]);
  expect(JSON.stringify(broker.log)).not.toMatch(new RegExp(`guest's word|${token}`));
});

test("an instance whose OS no listed image has gets a warning", async () => {
  const broker = await inProcessBroker();
  await broker.publish({ ...marked("a"), "images.yaml": "- { name: ubuntu, os: ubuntu }\n" });
  const codesFor = async (os) =>
    (await broker.register(os, { selector: { os } })).warnings.map(({ code }) => code);
  expect([await codesFor("ubunut"), await codesFor("Ubuntu")]).toEqual([["unlisted-os"], []]);
});

test("a store that repeats a write, and so reports a loss for a win, loses nothing", async () => {
  const broker = await inProcessBroker();
  const revision = await broker.publish(marked("a"));
  broker.intercept = async ({ method }, proceed) => {
    if (method === "put") await proceed();
    return proceed();
  };
  const { token } = await broker.register("a", { userData: USER_DATA });
  expect((await sendReport(broker, token, { state: "ready" })).status).toBe(204);
  expect((await (await broker.request(`/seed/${token}/user-data`)).bytes()).length).toBe(500_000);
  expect(await healthOf(broker, revision)).toMatchObject({ pending: 0, ready: 1 });
});

test("a store that takes one write to a key serves a first burst of registrations, and deletes", async () => {
  const broker = await inProcessBroker();
  const revision = await broker.publish(marked("a"));
  const written = new Set();
  broker.intercept = async ({ method, key }, proceed) => {
    if (method === "get" || method === "list" || key.startsWith("instances/")) return proceed();
    if (written.has(key)) throw new Error("slow down");
    written.add(key);
    return proceed();
  };
  await Promise.all(Array.from({ length: 20 }, (_, n) => broker.register(`vm-${n}`)));
  expect((await broker.api("DELETE", "/v1/instances/vm-0")).status).toBe(204);
  expect((await healthOf(broker, revision)).pending).toBe(19);
});

test("a later delete erases the user-data of a registration that never landed", async () => {
  const broker = await inProcessBroker();
  await broker.publish(marked("a"));
  broker.intercept = ({ method, key }, proceed) =>
    method === "put" && key === "instances/a" ? Promise.reject(new Error("down")) : proceed();
  await expect(broker.register("a", { userData: USER_DATA })).rejects.toThrow("503");
  broker.offset = 11 * 60_000;
  await broker.api("DELETE", "/v1/instances/a");
  expect(await listAll(broker.store, "parts/")).toEqual([]);
});
