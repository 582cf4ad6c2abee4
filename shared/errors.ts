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

/** Why a broker did not do what was asked. */
export type ProblemCode =
  | "invalid-request"
  | "invalid-selector"
  | "invalid-catalog"
  | "invalid-record"
  | "unknown-channel"
  | "unknown-revision"
  | "unknown-instance"
  | "unknown-route"
  | "unauthenticated"
  | "api-closed"
  | "missing-scope"
  | "network-refused"
  | "attestation-refused"
  | "not-registered"
  | "issuer-unavailable"
  | "conflict"
  | "delivery-fixed"
  | "precondition-failed"
  | "too-large"
  | "misconfigured"
  | "nothing-published"
  | "keyset-expired"
  | "store-unavailable"
  | "store-damaged"
  | "internal";

/** Why a command stopped by itself. */
export type CommandCode = "usage" | "invalid-file" | "unreachable" | "failed";

export type ErrorCode = RefusalCode | ProblemCode | CommandCode;

/** One of the several things that can be wrong with one input. */
export interface Fault {
  field: string;
  message: string;
}

/** The one error type. Callers switch on `code`; `message` is safe to show and to log. */
export class BootsealError extends Error {
  override readonly name = "BootsealError";
  readonly code: ErrorCode;
  readonly faults: Fault[];

  constructor(code: ErrorCode, message: string, options: ErrorOptions & { faults?: Fault[] } = {}) {
    super(message, options);
    this.code = code;
    this.faults = options.faults ?? [];
  }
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
