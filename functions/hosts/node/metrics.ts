import type { Keyset } from "../../../shared/signing/keyset.ts";
import type { LogLine } from "../../broker/context.ts";
import type { StaleWarning } from "../../create-broker.ts";

const BUCKETS_MS = [1, 5, 25, 100, 500, 2500, 10_000, Infinity];

interface RouteCounts {
  outcomes: Map<string, number>;
  /** Each request is counted in the first of BUCKETS_MS that it does not exceed. */
  buckets: Float64Array;
  totalMs: number;
}

/**
 * Derives metrics from the log's lines. Their labels, route and outcome, come from fixed lists, so
 * no caller can add a time series.
 */
export class Metrics {
  readonly #routes = new Map<string, RouteCounts>();
  readonly #reports = { ready: 0, failed: 0 };
  #staleRefreshes = 0;

  count(line: LogLine | StaleWarning): void {
    if ("warning" in line) {
      this.#staleRefreshes++;
      return;
    }
    if (line.report) this.#reports[line.report]++;
    let counts = this.#routes.get(line.route);
    if (!counts) {
      counts = { outcomes: new Map(), buckets: new Float64Array(BUCKETS_MS.length), totalMs: 0 };
      this.#routes.set(line.route, counts);
    }
    counts.outcomes.set(line.outcome, (counts.outcomes.get(line.outcome) ?? 0) + 1);
    // The clock may have been set back during the request.
    counts.totalMs += Math.max(0, line.ms);
    (counts.buckets[BUCKETS_MS.findIndex((bound) => line.ms <= bound)] as number)++;
  }

  /** Returns every metric in Prometheus's text format. */
  render(keyset: Keyset, droppedLines: number): string {
    const routes = [...this.#routes];
    const requests = routes.flatMap(([route, { outcomes }]) =>
      Array.from(
        outcomes,
        ([outcome, count]) => `{route="${route}",outcome="${outcome}"} ${count}`,
      ),
    );
    const durations = routes.flatMap(([route, counts]) => histogram(route, counts));
    const reports = Object.entries(this.#reports).map(
      ([state, count]) => `{outcome="${state}"} ${count}`,
    );
    const { user, system } = process.cpuUsage();
    return [
      metric("bootseal_requests_total", "counter", "Requests answered.", requests),
      metric("bootseal_request_duration_seconds", "histogram", "Time to a reply.", durations),
      metric("bootseal_reports_total", "counter", "Reports from guests, without repeats.", reports),
      metric(
        "bootseal_stale_refreshes_total",
        "counter",
        "Failed reads of a channel.",
        this.#staleRefreshes,
      ),
      metric("bootseal_dropped_log_lines_total", "counter", "Lines not logged.", droppedLines),
      metric(
        "bootseal_keyset_expiry_timestamp_seconds",
        "gauge",
        "When signing stops.",
        keyset.exp,
      ),
      metric("bootseal_keyset_version", "gauge", "The keyset in use.", keyset.version),
      metric("process_cpu_seconds_total", "counter", "CPU time used.", (user + system) / 1e6),
      metric("process_resident_memory_bytes", "gauge", "Memory in use.", process.memoryUsage.rss()),
    ].join("");
  }
}

function histogram(route: string, { buckets, totalMs }: RouteCounts): string[] {
  let count = 0;
  const cumulative = BUCKETS_MS.map((bound, index) => {
    count += buckets[index] ?? 0;
    return `_bucket{route="${route}",le="${bound === Infinity ? "+Inf" : bound / 1000}"} ${count}`;
  });
  return [
    ...cumulative,
    `_sum{route="${route}"} ${totalMs / 1000}`,
    `_count{route="${route}"} ${count}`,
  ];
}

/**
 * Formats one metric. Each sample is the rest of a line after the name; a lone value has no labels.
 */
function metric(name: string, type: string, help: string, samples: string[] | number): string {
  const lines = (Array.isArray(samples) ? samples : [` ${samples}`]).map((it) => `${name}${it}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
