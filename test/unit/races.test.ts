import * as fc from "fast-check";
import { expect, test } from "vitest";
import { listAll } from "../../shared/store/object-store.ts";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { makeKeys } from "../support/keys.ts";
import { countsOf, failedAt, search, sendReport } from "../support/reports.ts";

const keys = await makeKeys();
const PATH = "/v1/instances/a";
const MINUTES = 60_000;
const recordOf = (mark) => ({
  delivery: "seed-url",
  selector: { os: "a" },
  userData: btoa(mark.repeat(5000)),
});

/**
 * Runs each action on a broker of its own, over one store. `turns` picks whose call to the store
 * goes next. A broker dies, as under kill -9, once it has made its `lifetime` of calls.
 */
async function interleave(store, actors, turns) {
  const runs = [];
  for (const { action, lifetime } of actors) {
    const broker = await inProcessBroker({ store, keys });
    const run = { waiting: [], calls: 0, isOver: false, reply: undefined };
    broker.intercept = (_, proceed) =>
      new Promise((resolve) => {
        if (run.calls++ < lifetime) run.waiting.push(() => resolve(proceed()));
        else run.isOver = true;
      });
    void action(broker).then((reply) => Object.assign(run, { reply, isOver: true }));
    runs.push(run);
  }
  const isSettled = (run) => run.isOver || run.waiting.length > 0;
  for (let turn = 0; ; turn++) {
    do await new Promise(setImmediate);
    while (!runs.every(isSettled));
    const ready = runs.filter(({ waiting }) => waiting.length > 0);
    if (ready.length === 0) return runs.map(({ reply }) => reply);
    ready[turns[turn % turns.length] % ready.length].waiting.shift()();
  }
}

const scenarios = (names) => [
  fc.array(
    fc.record({
      name: fc.constantFrom(...names),
      lifetime: fc.oneof(fc.constant(999), fc.nat(20)),
    }),
    { minLength: 2, maxLength: 4 },
  ),
  // Long runs of one actor let it overtake the others.
  fc
    .array(fc.tuple(fc.nat(3), fc.integer({ min: 1, max: 12 })), { minLength: 1, maxLength: 20 })
    .map((runs) => runs.flatMap(([actor, length]) => Array(length).fill(actor))),
];

const CHANGES = {
  ready: (broker, { token }) => sendReport(broker, token),
  failed: (broker, { token }) => sendReport(broker, token, failedAt("platform", "a.sh")),
  update: (broker) => broker.api("PATCH", PATH, { hostname: "updated" }),
  userData: (broker) => broker.api("PATCH", PATH, recordOf("u")),
  move: (broker, { second }) => broker.api("PATCH", PATH, { revision: second }),
  rebuild: (broker) => broker.api("POST", `${PATH}/rebuild`),
  remove: (broker) => broker.api("DELETE", PATH),
  put: (broker) => broker.api("PUT", PATH, recordOf("p")),
};

test("changes that race and die leave the counts true, and revive no deleted instance", async () => {
  const property = fc.asyncProperty(...scenarios(Object.keys(CHANGES)), async (chosen, turns) => {
    const broker = await inProcessBroker({ keys });
    const first = await broker.publish(marked("first"));
    const instance = await broker.register("a", recordOf("a"));
    const second = await broker.publish(marked("second"));
    const actors = chosen.map((it) => ({
      ...it,
      action: (own) => CHANGES[it.name](own, { ...instance, second }),
    }));
    const replies = await interleave(broker.store, actors, turns);
    const succeeded = (name) =>
      chosen.some((it, n) => it.name === name && replies[n]?.status < 300);
    const tried = (...names) => chosen.some(({ name }) => names.includes(name));

    expect(replies.filter((reply) => reply?.status >= 500)).toEqual([]);
    const { status, body } = await broker.api("GET", `${PATH}?secrets=true`);
    expect([200, 404]).toContain(status);
    if (succeeded("remove") && !tried("put")) expect(status).toBe(404);
    if (!tried("remove", "rebuild")) {
      for (const state of ["ready", "failed"].filter(succeeded))
        expect(body.status.state).toBe(state);
      if (succeeded("update") && !tried("put")) expect(body.hostname).toBe("updated");
    }
    for (const wait of [0, 11 * MINUTES]) {
      broker.offset = wait;
      await broker.api("POST", "/v1/prune");
      for (const revision of [first, second]) {
        const [health, read] = await countsOf(broker, revision);
        expect(health).toEqual(read);
        expect(await search(broker, `revision=${revision}`)).toEqual(
          [body.revision, body.status?.revision].includes(revision) ? ["a"] : [],
        );
      }
    }
    const entries = new Set([body.revision, body.status?.revision ?? body.revision]).size;
    // The last prune has cleared away all that the dead left, and nothing else.
    const left = await Promise.all(
      ["census/", "parts/", "journal/"].map((it) => listAll(broker.store, it)),
    );
    expect(left.map(({ length }) => length)).toEqual(status === 200 ? [entries, 1, 0] : [0, 0, 0]);
    expect((await broker.api("GET", `${PATH}?secrets=true`)).status).toBe(status);
  });
  await fc.assert(property, { numRuns: 400, seed: 1 });
});

const USES = {
  prune: (broker) => broker.api("POST", "/v1/prune", { keep: 0 }),
  register: (broker, revision) => broker.api("PUT", PATH, { ...recordOf("a"), revision }),
  rollback: (broker, revision) => broker.api("POST", "/v1/channels/stable/rollback", { revision }),
  async publish(broker) {
    const upload = await broker.api("POST", "/v1/revisions", { files: marked("old") });
    if (upload.status >= 300) return upload;
    const move = await broker.api("PUT", "/v1/channels/other", { revision: upload.body.revision });
    // Once an upload has been accepted, no prune may take it away from its publish.
    return { status: move.status === 404 ? 500 : move.status };
  },
};

test("a prune that races with publishes and registrations removes nothing that they use", async () => {
  const outcomes = new Set();
  const property = fc.asyncProperty(...scenarios(Object.keys(USES)), async (others, turns) => {
    const broker = await inProcessBroker({ keys });
    const old = await broker.publish(marked("old"));
    await broker.publish(marked("new"));
    const chosen = [{ name: "prune", lifetime: 999 }, ...others.slice(1)];
    const actors = chosen.map((it) => ({ ...it, action: (own) => USES[it.name](own, old) }));
    const replies = await interleave(broker.store, actors, turns);
    for (const reply of replies) expect(reply?.status).not.toBe(500);
    outcomes.add(replies[0].body.removed.length);

    for (const channel of (await broker.api("GET", "/v1/channels")).body.channels)
      expect((await broker.api("GET", `/v1/channels/${channel}?verify=true`)).status).toBe(200);
    if ((await broker.api("GET", PATH)).status === 404) return;
    expect((await broker.api("GET", `${PATH}/seed`)).text).toContain("final_message: old");
    expect((await broker.api("GET", `/v1/revisions/${old}`)).status).toBe(200);
  });
  await fc.assert(property, { numRuns: 400, seed: 1 });
  expect(outcomes).toEqual(new Set([0, 1]));
});
