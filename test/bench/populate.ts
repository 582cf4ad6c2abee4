import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { openSqliteStore } from "../../functions/hosts/node/sqlite-store.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { copyInstance } from "./copy-instance.ts";
import { BUILT, keys, startServer, startWorkerd } from "./hosts.ts";

export const AUTHORIZATION = `authorization: Bearer ${keys.tokens.admin}\r\n`;
const SSH_KEY = ed25519Key();
const COPIES_AT_ONCE = 500;

export const recordOf = (delivery, userDataBytes = 1024) => ({
  delivery,
  selector: { os: "debian", release: "12" },
  hostname: "vm",
  sshKeys: [SSH_KEY],
  userData: randomBytes(userDataBytes).toString("base64"),
});

/** Calls `work` with each number below `count`, eight at a time, and returns the results. */
export async function times(count, work) {
  const results = [];
  const indexes = Array.from({ length: count }).keys();
  const run = async () => {
    for (const index of indexes) results[index] = await work(index);
  };
  await Promise.all(Array.from({ length: 8 }, run));
  return results;
}

const COPIERS = {
  node(state) {
    const store = openSqliteStore(join(state, "bootseal.db"));
    return { ...store, copy: (...args) => copyInstance(store, ...args) };
  },
  async workerd(state) {
    const { url, stop } = await startWorkerd(join(BUILT, "copy-worker.js"), state);
    const copy = async (...args) =>
      (await fetch(url, { method: "POST", body: JSON.stringify(args) })).json();
    return { copy, [Symbol.asyncDispose]: stop };
  },
};

/**
 * Stops a broker, and adds copies of its instances: `counts` says how many of each. Returns a fresh
 * broker, so that earlier work on the heap cannot skew a comparison, with the copies' `tokens`.
 */
export async function withCopies(host, broker, counts) {
  await broker.stop();
  const tokens = {};
  {
    await using copier = await COPIERS[host](broker.state);
    for (const [original, count] of Object.entries(counts)) {
      const ids = Array.from({ length: count }, (_, index) => `${original}-${index}`);
      tokens[original] = [];
      while (ids.length > 0)
        tokens[original].push(...(await copier.copy(original, ids.splice(0, COPIES_AT_ONCE))));
    }
  }
  return { ...(await startServer(host, "broker", { state: broker.state })), tokens };
}

export async function exportOf(broker, id) {
  const headers = { authorization: `Bearer ${keys.tokens.admin}` };
  return (await broker.request(`/v1/objects/instances/${id}`, { headers })).text();
}

/** Only a guest is told its report token, but an export has it too. */
export const reportTokenOf = async (broker, id) =>
  /"reportToken":"(.+?)"/.exec(await exportOf(broker, id))[1];
