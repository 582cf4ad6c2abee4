import { readFileSync } from "node:fs";
import { startBroker } from "../support/broker.ts";
import { catalogOf, freshNonce } from "./catalogs.ts";
import { cpuMicroseconds, printTable } from "./measure.ts";

const LAYERS = [10, 100, 1000, 10_000];
// This makes a layer about 1.5 KB.
const FILES_EACH = 18;
const IMAGE = "/image-data?os=debian&release=100&label.pool=p1";
const HEAPS_MB = [24, 48, 72, 96];
const WARM_REQUESTS = 200;
const read = (path) => readFileSync(path, "utf8");

/** The CPU time of the whole process, which in workerd includes the local R2. */
async function cpuMs(pid, work) {
  const before = cpuMicroseconds(pid);
  await work();
  return (cpuMicroseconds(pid) - before) / 1000;
}

async function onWorkerd(files) {
  await using broker = await startBroker({ host: "cloudflare" });
  const [pid] = read(`/proc/${broker.pid}/task/${broker.pid}/children`)
    .split(" ")
    .filter((it) => it && read(`/proc/${it}/comm`).startsWith("workerd"));
  const ask = () => broker.text(`${IMAGE}&${freshNonce()}`);
  await broker.text("/healthz");
  const publish = await cpuMs(pid, () => broker.publish(files));
  const first = await cpuMs(pid, ask);
  const warm = await cpuMs(pid, async () => {
    for (let n = 0; n < WARM_REQUESTS; n++) await ask();
  });
  return [publish, first, warm / WARM_REQUESTS];
}

/** workerd sets no memory limit locally, so the same V8 in Node stands in for it. */
async function heapNeeded(files) {
  for (const megabytes of HEAPS_MB) {
    await using broker = await startBroker({
      settings: { NODE_OPTIONS: `--max-old-space-size=${megabytes}` },
    });
    if (await broker.publish(files).catch(() => false)) return `${megabytes}`;
  }
  return "more";
}

async function peakOnAzure(files) {
  await using broker = await startBroker({ host: "azure" });
  await broker.publish(files);
  await broker.text(IMAGE);
  return Math.round(/VmHWM:\s*(\d+)/.exec(read(`/proc/${broker.pid}/status`))[1] / 1024);
}

/** The CPU time and memory that decide which of a platform's plans a catalog needs. */
export async function benchPlans() {
  const rows = [];
  for (const count of LAYERS) {
    const files = catalogOf(count, { filesEach: FILES_EACH });
    const size = Object.values(files).join("").length / 1000;
    const memory = [await heapNeeded(files), await peakOnAzure(files)];
    rows.push([count, size, ...(await onWorkerd(files)), ...memory]);
  }
  const times = ["Publish, ms", "First reply, ms", "Later replies, ms"];
  const header = ["Layers", "KB", ...times, "Heap, MB", "Azure's peak, MB"];
  printTable("The cost of a publish", header, rows);
}
