import { readdirSync, readFileSync } from "node:fs";
import { sendLoad } from "./load.ts";

const ROUND_MS = 250;
const WARM_UP_MS = 1500;

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1) + 0.5)];
export const median = (values) => quantile(values, 0.5);

/** Time on a CPU, over all of a process's threads, so that signing in a thread pool counts. */
export function cpuMicroseconds(pid) {
  const threads = readdirSync(`/proc/${pid}/task`);
  return (
    threads.reduce(
      (sum, id) =>
        sum + Number.parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8"), 10),
      0,
    ) / 1000
  );
}

/**
 * Measures each of `cases` ({ server, next, prepare, requestsEach }) in turn, round after round, so that a
 * change in the machine's speed falls on all of them alike. `ratioTo` is the median of each round's
 * ratio.
 */
export async function interleave(cases, rounds, warmUpMs = WARM_UP_MS) {
  const runs = [];
  for (const { server, next, prepare, requestsEach = 1 } of cases) {
    const load = (count) => sendLoad(server.url, count * requestsEach, next);
    let count = 16;
    for (const end = performance.now() + warmUpMs; performance.now() < end; ) {
      await prepare?.(count);
      const started = performance.now();
      await load(count);
      count = Math.ceil(
        Math.max(16, Math.min(4 * count, (count * ROUND_MS) / (performance.now() - started))),
      );
    }
    runs.push({ pid: server.pid, prepare, load, count, cpu: [], latencies: [] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const run of round % 2 ? runs.toReversed() : runs) {
      await run.prepare?.(run.count);
      const before = cpuMicroseconds(run.pid);
      run.latencies.push(await run.load(run.count));
      run.cpu.push((cpuMicroseconds(run.pid) - before) / run.count);
    }
  }
  return runs.map(({ cpu, latencies }) => ({
    rounds: cpu,
    cpu: median(cpu),
    p50: median(latencies.flat()),
    p99: quantile(latencies.flat(), 0.99),
    ratioTo: (other) => median(cpu.map((value, round) => value / other.rounds[round])),
  }));
}

/** The median wall time of each action, in ms, taking turns as above. */
export async function timeEach(actions, rounds) {
  const times = actions.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, action] of actions.entries()) {
      const started = performance.now();
      const cleanUp = await action();
      times[index].push(performance.now() - started);
      await cleanUp?.();
    }
  }
  return times.map(median);
}

export function printTable(title, header, rows) {
  const cell = (value) =>
    typeof value === "number" ? value.toFixed(value < 10 ? 2 : 0) : (value ?? "");
  const lines = [header, header.map(() => "---"), ...rows].map(
    (row) => `| ${row.map(cell).join(" | ")} |`,
  );
  console.log(`\n### ${title}\n\n${lines.join("\n")}`);
}
