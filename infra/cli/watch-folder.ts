import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { isIgnored } from "../../shared/check/ignored.ts";

const INTERVAL_MS = 300;
// While nothing changes, polling takes at most this share of the time, however large the catalog.
const SHARE_OF_TIME = 1 / 50;

/**
 * Yields each time that a folder has changed and stopped changing, so that a half-done checkout is
 * not published. `seen` is its fingerprint at the start. It polls, because change events miss a
 * replaced folder and do not cross container mounts.
 */
export async function* changesOf(folder: string, seen: string): AsyncGenerator<void> {
  for (let previous = seen, reported = seen; ; ) {
    const started = performance.now();
    const current = fingerprint(folder);
    const isSettled = current === previous;
    const pause = Math.max(
      INTERVAL_MS,
      isSettled ? (performance.now() - started) / SHARE_OF_TIME : 0,
    );
    if (isSettled && current !== reported) {
      reported = current;
      yield;
    }
    previous = current;
    await setTimeout(pause);
  }
}

export function fingerprint(folder: string): string {
  // A catalog has two levels: layer folders, and their files.
  const stampsIn = (parent: string): string =>
    readdirSync(parent)
      .filter((name) => !isIgnored(name))
      .map((name) => {
        const path = join(parent, name);
        const stats = statSync(path);
        const isLayer = stats.isDirectory() && parent === folder;
        return isLayer ? stampsIn(path) : `${path}:${stats.size}:${stats.ctimeMs}`;
      })
      .join();
  try {
    return stampsIn(folder);
  } catch (error) {
    // A file that vanished is a change like any other; the check will say what is wrong.
    return String(error);
  }
}
