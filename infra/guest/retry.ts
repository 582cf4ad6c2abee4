import { setTimeout } from "node:timers/promises";
import { hasCode } from "../../shared/errors.ts";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;

/** Tries again for as long as waiting may help: the network, a 503, or a replica with an older keyset. */
export async function retryUntil<T>(
  seconds: number,
  attempt: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  // Not the wall clock, which may be set while this runs.
  const end = performance.now() + seconds * 1000;
  const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
  for (let ceiling = FIRST_PAUSE_MS; ; ceiling = Math.min(2 * ceiling, LONGEST_PAUSE_MS)) {
    try {
      return await attempt(signal);
    } catch (error) {
      // Jitter keeps a rack that lost power from coming back in step.
      const pause = (ceiling * (1 + Math.random())) / 2;
      const mayPass = hasCode(error, "unreachable") || hasCode(error, "keyset-outdated");
      if (!mayPass || performance.now() + pause + FIRST_PAUSE_MS >= end) throw error;
      await setTimeout(pause);
    }
  }
}
