// Corrects those habits of Node's engine that would harm a boot.
const MOST_SPENT_BYTES = 4 * 1024 * 1024;

let spent = 0;
let collect: NodeJS.GCFunction | undefined;

/**
 * Counts a chunk that has been copied to its place, and frees such chunks now and then. Left to
 * itself, Node lets about 80 MiB of them pile up, which a small VM may not have.
 */
export function spend(chunk: Uint8Array): void {
  spent += chunk.length;
  if (spent < MOST_SPENT_BYTES) return;
  spent = 0;
  collect ??= exposeCollector();
  collect({ type: "minor" });
}

function exposeCollector(): NodeJS.GCFunction {
  setFlags("--expose-gc");
  return process.getBuiltinModule("node:vm").runInNewContext("gc");
}

/**
 * A compiler's thread may wait for a garbage collection while Node's exit waits for that thread, and
 * then the process never ends. Maglev and Turbofan can leave their threads only by being turned off.
 */
export function stopBackgroundCompilers(): void {
  // New flags void the cached code of Node's own modules, so the command gets to load them first.
  setImmediate(() => setFlags("--no-concurrent-sparkplug --no-maglev --no-turbofan"));
}

function setFlags(flags: string): void {
  process.getBuiltinModule("node:v8").setFlagsFromString(flags);
}
