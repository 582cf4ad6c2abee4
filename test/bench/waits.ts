import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { decodeJwt } from "jose";
import { createClient } from "../support/client.ts";
import { scratchFolder } from "../support/scratch.ts";
import { catalogOf, freshNonce, largeLayers, largeScript, largeYaml } from "./catalogs.ts";
import { DEPLOYMENTS } from "./deployments.ts";
import { keys } from "./hosts.ts";
import { printTable } from "./measure.ts";

const CATALOGS = {
  "10,000 small layers": () => catalogOf(10_000, { padding: 1460 }),
  "16 cloud-configs of 1 MiB": () => largeLayers(16, largeYaml),
  "16 scripts of 1 MiB": () => largeLayers(16, largeScript),
};

// After this long, a broker must read a channel again before it answers.
const QUIET_MS = 5100;
const FOLLOW_DEADLINE_MS = 30_000;
const HEADER = [
  "Deployment",
  "Catalog",
  "Publish",
  "Longest wait",
  "Share",
  "Followed after",
  "After a pause",
  "During a read",
  "When idle",
];

/** The longest that a guest waits for a signed reply while the management API is busy. */
export async function benchWaits(host) {
  const rows = [];
  for (const [title, deploy] of Object.entries(DEPLOYMENTS[host])) {
    for (const [name, make] of Object.entries(CATALOGS)) {
      await using servers = new AsyncDisposableStack();
      const urls = await deploy((server) => servers.adopt(server, (it) => it.stop()));
      rows.push([title, name, ...(await measure(urls, make))]);
    }
  }
  printTable(`A guest's waits on ${host}, in ms`, HEADER, rows);
}

async function measure({ guests, api }, make) {
  const [stable, canary] = [await saved(make()), await saved(make())];
  for (const channel of ["stable", "canary"])
    await createClient(api, keys).publish(catalogOf(10), channel);
  await boot(guests, "canary");

  const idle = await longestWait(guests, () => setTimeout(QUIET_MS));
  // A broker that did not move the channel still has to load the revision, so the guest goes on
  // until it gets that.
  const move = await longestWait(guests, () => publish(api, stable, "stable"));
  const { ms, revision } = move.result;
  const read = await longestWait(guests, () =>
    callApi({ url: `${api}/v1/revisions/${revision}`, method: "GET" }),
  );
  await publish(api, canary, "canary");
  const afterPause = await boot(guests, "canary");
  const share = `${((100 * move.wait) / ms).toFixed(1)}%`;
  return [ms, move.wait, share, move.followed, afterPause.ms, read.wait, idle.wait];
}

async function saved(files) {
  const file = join(await scratchFolder("waits"), "upload.json");
  await writeFile(file, JSON.stringify({ files }));
  return file;
}

async function publish(api, file, channel) {
  const upload = await callApi({ url: `${api}/v1/revisions`, method: "POST", file });
  const { revision } = JSON.parse(upload.text);
  const text = JSON.stringify({ revision });
  const move = await callApi({ url: `${api}/v1/channels/${channel}`, method: "PUT", text });
  return { ms: upload.ms + move.ms, revision };
}

async function boot(guests, channel = "stable") {
  const started = performance.now();
  const response = await fetch(`${guests}/image-data?os=debian&channel=${channel}&${freshNonce()}`);
  const reply = await response.text();
  const ms = performance.now() - started;
  if (!response.ok) throw new Error(`a guest was answered ${response.status}: ${reply}`);
  return { ms, revision: decodeJwt(reply).revision };
}

/** Boots until the work is done, and then until a reply has the revision that the work gave, if any. */
async function longestWait(guests, work) {
  await boot(guests);
  let doneAt;
  let wait = 0;
  const working = work().finally(() => {
    doneAt = performance.now();
  });
  for (;;) {
    const wasDone = doneAt !== undefined;
    const { ms, revision } = await boot(guests);
    wait = Math.max(wait, ms);
    if (wasDone) {
      const [result, followed] = [await working, performance.now() - doneAt];
      if (revision === (result?.revision ?? revision)) return { result, wait, followed };
      if (followed > FOLLOW_DEADLINE_MS) throw new Error("guests never got the new revision");
    }
    await setTimeout(5);
  }
}

/** Calls from a thread, so that sending 16 MiB does not hold up the guest in this one. */
function callApi(call) {
  const workerData = { ...call, token: keys.tokens.admin };
  const worker = new Worker(new URL("./api-call.ts", import.meta.url), { workerData });
  return new Promise((resolve, reject) => worker.once("message", resolve).once("error", reject));
}
