/** Why a verifier refused a reply, in the order in which it checks. */
export type RefusalCode =
  | "malformed-reply"
  | "wrong-algorithm"
  | "foreign-root"
  | "wrong-keyset-type"
  | "wrong-keyset-issuer"
  | "keyset-outdated"
  | "keyset-expired"
  | "unknown-key"
  | "bad-signature"
  | "wrong-type"
  | "wrong-issuer"
  | "wrong-selector"
  | "wrong-credential"
  | "wrong-recipient"
  | "wrong-nonce"
  | "reply-expired";

export const PROBLEM_CODES = [
  "invalid-request",
  "invalid-selector",
  "invalid-catalog",
  "invalid-record",
  "unknown-channel",
  "unknown-revision",
  "unknown-instance",
  "unknown-route",
  "unauthenticated",
  "api-closed",
  "missing-scope",
  "network-refused",
  "attestation-refused",
  "not-registered",
  "issuer-unavailable",
  "conflict",
  "already-reported",
  "promotion-refused",
  "too-few-ready",
  "seed-closed",
  "pruned",
  "delivery-fixed",
  "precondition-failed",
  "too-large",
  "too-slow",
  "busy",
  "indexing",
  "misconfigured",
  "nothing-published",
  "keyset-expired",
  "store-unavailable",
  "store-damaged",
  "internal",
] as const;

/** Why a broker did not do what was asked. */
export type ProblemCode = (typeof PROBLEM_CODES)[number];

/** Why a command or the client failed, if not for a refusal or a broker's problem. */
type CommandCode = "usage" | "invalid-file" | "unreachable" | "aborted" | "not-reported" | "failed";

/** Every `code` that a `BootsealError` can have. Codes are stable, while messages may change. */
export type ErrorCode = RefusalCode | ProblemCode | CommandCode;

/** One of the several things that can be wrong with one input. */
export interface Fault {
  /** Where the fault is: a field such as `selector.os`, or a file and line. */
  field: string;
  /** What is wrong there. */
  message: string;
}

/**
 * The error that Bootseal throws. Callers switch on `code`; `message` is safe to show and to log.
 */
export class BootsealError extends Error {
  override readonly name = "BootsealError";
  /** The stable name of what went wrong. */
  readonly code: ErrorCode;
  /** Each thing that is wrong with an input. It is empty for other errors. */
  readonly faults: Fault[];

  /**
   * @param code The stable name of what went wrong.
   * @param message The reason for a person, which must hold no secret.
   * @param options The underlying `cause`, and the `faults` of an input.
   */
  constructor(code: ErrorCode, message: string, options: ErrorOptions & { faults?: Fault[] } = {}) {
    super(message, options);
    this.code = code;
    this.faults = options.faults ?? [];
  }
}

/** Makes the error for a command that was called wrongly, which exits with status 2. */
export function wrongCall(message: string): BootsealError {
  return new BootsealError("usage", message);
}

/** Makes the error for a command that could not do its work. */
export function failed(message: string, options?: { faults: Fault[] }): BootsealError {
  return new BootsealError("failed", message, options);
}

export function hasCode(error: unknown, code: ErrorCode): error is BootsealError {
  return error instanceof BootsealError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Quotes a caller's text for a message: short, and on one line. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 64 ? `${text.slice(0, 64)}…` : text);
}
