import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { cloudConfig, marked } from "../support/catalog.ts";
import { failedAt, healthOf, READY } from "../support/reports.ts";
import { brokerWith } from "./hosts.ts";
import { sendLoad } from "./load.ts";
import { interleave, printTable } from "./measure.ts";
import { AUTHORIZATION, recordOf, times, withCopies } from "./populate.ts";

const REPORTS = 10_000;
// One local workerd resets connections if 10,000 are opened at once.
const CONNECTIONS = { node: REPORTS, workerd: 1000 };
const MiB = 1024 * 1024;
const largeLayer = (mark) => ({
  ...marked(mark),
  "20-large/layer.yaml": "",
  "20-large/file.yaml": cloudConfig(
    `write_files: [{ path: /large, content: "${"a line of this large file\\n".repeat(18_500)}" }]`,
  ),
});

function sizeOf(folder) {
  const files = readdirSync(folder, { recursive: true }).map((name) =>
    statSync(join(folder, name)),
  );
  return files.reduce((sum, file) => sum + (file.isFile() ? file.size : 0), 0);
}

/** No report is sent twice. */
async function reportAtOnce(broker, tokens, connections = tokens.length) {
  const waiting = tokens.entries();
  const next = () => {
    const [index, token] = waiting.next().value;
    const body = JSON.stringify(index % 10 ? READY : failedAt("platform", `step-${index % 3}`));
    return { method: "POST", path: `/seed/${token}/report`, headers: broker.edgeHeaders, body };
  };
  await sendLoad(broker.url, tokens.length, next, connections);
}

/** A fleet on one revision, of which 100 instances are on another, and have reported. */
async function fleet(host, size) {
  const broker = await brokerWith(host, largeLayer("old"));
  const register = async (id) => (await broker.register(id, recordOf("seed-url"))).token;
  const old = (await broker.register("old", recordOf("seed-url"))).revision;
  const revision = await broker.publish(largeLayer("new"));
  await reportAtOnce(broker, await times(100, (index) => register(`canary-${index}`)));
  const filled = await withCopies(host, broker, { old: size - 101 });
  return { ...filled, old, revision, tokens: filled.tokens.old, size: sizeOf(broker.state) };
}

export async function benchFleet(host, { rounds, instances }) {
  await using small = await fleet(host, 1000);
  await using large = await fleet(host, instances);
  const rows = [["Store, MiB", small.size / MiB, large.size / MiB]];
  const PATHS = {
    "Health of a revision with 100 instances, µs": ({ revision }) =>
      `/v1/revisions/${revision}/health`,
    "List its 10 failed instances, µs": ({ revision }) =>
      `/v1/instances?revision=${revision}&state=failed&view=summary`,
  };
  for (const [name, pathOf] of Object.entries(PATHS)) {
    const cases = [small, large].map((server) => ({
      server,
      next: () => ({ path: pathOf(server), headers: AUTHORIZATION }),
    }));
    const [few, many] = await interleave(cases, rounds);
    rows.push([name, few.cpu, many.cpu, many.ratioTo(few)]);
  }
  const timed = async (work) => {
    const started = performance.now();
    return [await work(), performance.now() - started];
  };
  const wall = async (name, work) =>
    rows.push([name, (await timed(() => work(small)))[1], (await timed(() => work(large)))[1]]);
  await wall("Health of the rest, wall ms", (broker) => healthOf(broker, broker.old));
  await wall("Prune, wall ms", (broker) => broker.api("POST", "/v1/prune"));
  printTable(`A fleet on ${host}`, ["", "1,000 instances", `${instances}`, "Ratio"], rows);

  const tokens = large.tokens.slice(0, REPORTS);
  const [, ms] = await timed(() => reportAtOnce(large, tokens, CONNECTIONS[host]));
  const { ready, failed } = await healthOf(large, large.old);
  const lost = tokens.length - ready - failed;
  console.log(
    `\n${tokens.length} reports at once took ${ms.toFixed(0)} ms, and ${lost} were lost.`,
  );
}
