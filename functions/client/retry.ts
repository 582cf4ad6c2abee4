import { BootsealError, type ErrorCode, hasCode, wrongCall } from "../../shared/errors.ts";
import { ENDPOINTS, type OperationId } from "../routes/api/endpoints.ts";

/** The options that every call takes. */
export interface CallOptions {
  /** Ends the call, and any pause in it, with the code `aborted`. */
  signal?: AbortSignal | undefined;
  /** How long one request may take, with its reply. The default is a minute. */
  timeoutMs?: number | undefined;
  /** How often a request that is safe to repeat is sent, at most. The default is 3. */
  attempts?: number | undefined;
  /** Is told the reason each time that the client is about to ask again. */
  onRetry?: ((reason: BootsealError) => void) | undefined;
}

/** The options of a call that waits for something. */
export interface WaitOptions extends Pick<CallOptions, "signal" | "onRetry"> {
  /** How long to wait in all. The default is 15 minutes. The broker is asked at least once. */
  waitMs?: number | undefined;
}

// These writes store what their own content names, so a repeat changes nothing. A repeat of any
// other could end a token that is in use, or undo what someone else did in between.
const REPEATABLE_WRITES: OperationId[] = ["createRevision", "importObject"];
const ATTEMPTS = 3;
const TEMPORARY: ErrorCode[] = ["unreachable", "store-unavailable", "busy"];
// A platform in front of the broker may drop a connection. Node's other codes, such as those for a
// wrong name or certificate, are reported at once.
const DROPPED = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];

const OUTAGES: ErrorCode[] = [...TEMPORARY, "too-slow", "internal"];
const WAIT_MS = 900_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 3000;
// A broker that hangs must not use up the whole wait, and the last call still needs time to answer.
const LONGEST_CALL_MS = 30_000;
const SHORTEST_CALL_MS = 5000;

/** Sends a request, and sends it again after a temporary fault if that can do no harm. */
export async function retrying<Result>(
  id: OperationId,
  { attempts = ATTEMPTS, signal, onRetry }: CallOptions,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const isRepeatable = ENDPOINTS[id][0] === "GET" || REPEATABLE_WRITES.includes(id);
  for (let failures = 0; ; ) {
    throwIfAborted(signal);
    try {
      return await attempt();
    } catch (error) {
      // A broker answers `indexing` before it changes anything, so any call may be repeated. Each
      // call indexes some more, so a pause would gain nothing.
      const isIndexing = hasCode(error, "indexing");
      if (!isIndexing && !(isRepeatable && isTemporary(error) && ++failures < attempts))
        throw error;
      onRetry?.(error as BootsealError);
      if (!isIndexing) await pause(1000 * failures, signal);
    }
  }
}

/**
 * Repeats `attempt` while it throws the code `notYet` or the broker is down. `attempt` must make its
 * calls with the options that it is given.
 */
export async function poll<Result>(
  notYet: ErrorCode,
  { waitMs = WAIT_MS, signal, onRetry }: WaitOptions,
  attempt: (options: CallOptions) => Promise<Result>,
): Promise<Result> {
  if (!(waitMs >= 0)) throw wrongCall("waitMs must be a number from 0");
  const deadline = performance.now() + waitMs;
  const left = (): number => Math.ceil(deadline - performance.now());
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      const timeoutMs = Math.max(SHORTEST_CALL_MS, Math.min(left(), LONGEST_CALL_MS));
      return await attempt({ attempts: 1, timeoutMs, signal });
    } catch (error) {
      if (!(error instanceof BootsealError && [notYet, ...OUTAGES].includes(error.code)))
        throw error;
      if (left() <= 0)
        throw new BootsealError(error.code, `gave up after ${waitMs / 1000} s: ${error.message}`);
      onRetry?.(error);
    }
    await pause(Math.min(pauseMs, left()), signal);
  }
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted)
    throw new BootsealError("aborted", "the call was aborted", { cause: signal.reason });
}

function isTemporary(error: unknown): boolean {
  if (!(error instanceof BootsealError && TEMPORARY.includes(error.code))) return false;
  return typeof error.cause !== "string" || DROPPED.includes(error.cause);
}

/** Ends early if the signal aborts, which the next attempt then reports. */
function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : Math.max(0, milliseconds));
    signal?.addEventListener("abort", end);
  });
}
