import { setTimeout } from "node:timers/promises";
import { BootsealError, type ErrorCode, hasCode } from "../../shared/errors.ts";
import type { ApiCall } from "./api-client.ts";
import { wholeNumber } from "./options.ts";
import { say } from "./output.ts";

const OUTAGES: ErrorCode[] = ["unreachable", "store-unavailable", "busy", "too-slow", "internal"];
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 3000;
// A broker that hangs must not use up the whole wait, and the last call still needs time to answer.
const LONGEST_CALL_MS = 30_000;
const SHORTEST_CALL_MS = 5000;

/** Parses an option that says how long to wait. */
export const seconds = wholeNumber(0, 7 * 24 * 3600);

/** Says that what a command is waiting for has not happened so far. */
export class NotYet extends BootsealError {}

/**
 * Repeats `attempt` while it throws `NotYet` or the broker is out, for up to `limit`
 * seconds. It always tries once. `attempt` must make its calls with the settings that it is given.
 */
export async function poll<Result>(
  limit: number,
  attempt: (call: ApiCall) => Promise<Result>,
): Promise<Result> {
  const deadline = performance.now() + limit * 1000;
  const left = (): number => Math.ceil(deadline - performance.now());
  let said = "";
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    try {
      const timeoutMs = Math.max(SHORTEST_CALL_MS, Math.min(left(), LONGEST_CALL_MS));
      return await attempt({ repeatable: false, timeoutMs });
    } catch (error) {
      if (!mayPass(error)) throw error;
      if (left() <= 0)
        throw new BootsealError(error.code, `gave up after ${limit} s: ${error.message}`);
      if (error.message !== said) say(`Waiting: ${error.message}`);
      said = error.message;
    }
    await setTimeout(Math.max(0, Math.min(pause, left())));
  }
}

function mayPass(error: unknown): error is BootsealError {
  return error instanceof NotYet || OUTAGES.some((code) => hasCode(error, code));
}
