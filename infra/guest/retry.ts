import { setTimeout } from "node:timers/promises";
import { hasCode } from "../../shared/errors.ts";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;
// One damaged reply may be a dropped connection. Several are not.
const MOST_DAMAGED = 3;

/** Tries again for as long as waiting may help: the network, a 503, or a replica with an older keyset. */
export async function retryUntil<T>(
  seconds: number,
  attempt: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  // Not the wall clock, which may be set while this runs.
  const end = performance.now() + seconds * 1000;
  const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
  let damaged = 0;
  let earlier: unknown;
  for (let ceiling = FIRST_PAUSE_MS; ; ceiling = Math.min(2 * ceiling, LONGEST_PAUSE_MS)) {
    try {
      return await attempt(signal);
    } catch (error) {
      // An attempt that the deadline cut short says less than the one before it.
      if (signal.aborted) throw earlier ?? error;
      const mayPass =
        hasCode(error, "unreachable") ||
        hasCode(error, "keyset-outdated") ||
        (hasCode(error, "malformed-reply") && ++damaged < MOST_DAMAGED);
      const spare = end - performance.now() - FIRST_PAUSE_MS;
      if (!mayPass || spare < FIRST_PAUSE_MS) throw error;
      earlier = error;
      // Jitter keeps a rack that lost power from coming back in step.
      await setTimeout(Math.min((ceiling * (1 + Math.random())) / 2, spare));
    }
  }
}
