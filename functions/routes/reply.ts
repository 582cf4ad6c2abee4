import type { Bytes } from "../../shared/bytes.ts";
import { BootsealError, type ErrorCode, type ProblemCode } from "../../shared/errors.ts";
import { isWhole, toWhole } from "../../shared/pieces.ts";
import type { LogLine, RequestFacts } from "../broker/context.ts";
import type { Document } from "../broker/documents.ts";

export const TEXT = "text/plain; charset=utf-8";
export const JOSE = "application/jose";

// Temporary trouble is always 503: Ignition gives up at once on a 404 or a 429.
const STATUSES: Record<ProblemCode, number> & Partial<Record<ErrorCode, number>> = {
  "invalid-request": 400,
  "invalid-selector": 400,
  "invalid-catalog": 400,
  "invalid-record": 400,
  "unknown-channel": 400,
  unauthenticated: 401,
  "api-closed": 403,
  "missing-scope": 403,
  "network-refused": 403,
  "attestation-refused": 403,
  "unknown-revision": 404,
  "unknown-instance": 404,
  "unknown-route": 404,
  "too-slow": 408,
  conflict: 409,
  "delivery-fixed": 409,
  "already-reported": 409,
  "promotion-refused": 409,
  "too-few-ready": 409,
  "seed-closed": 410,
  pruned: 410,
  "precondition-failed": 412,
  "too-large": 413,
  internal: 500,
  busy: 503,
  indexing: 503,
  misconfigured: 503,
  "nothing-published": 503,
  "keyset-expired": 503,
  "not-registered": 503,
  "issuer-unavailable": 503,
  "store-unavailable": 503,
  "store-damaged": 503,
};
const TITLES: Record<number, string> = {
  400: "Bad Request",
  401: "Unauthorized",
  403: "Forbidden",
  404: "Not Found",
  408: "Request Timeout",
  409: "Conflict",
  410: "Gone",
  412: "Precondition Failed",
  413: "Content Too Large",
  500: "Internal Server Error",
  503: "Service Unavailable",
};
const ADVICE: Record<number, Record<string, string>> = {
  401: { "www-authenticate": "Bearer" },
  408: { connection: "close" },
  503: { "retry-after": "2" },
};

/** A cached reply would outlive a rollback, and Ignition cannot read a compressed one. */
export const CACHE_CONTROL = "no-store, no-transform";

export function reply(body: Bytes | string, contentType: string): Response {
  return new Response(body, { headers: headersFor(contentType) });
}

export function documentReply(
  document: Document,
  contentType: string,
  { sendPieces }: RequestFacts,
): Response {
  return sendPieces && !isWhole(document)
    ? sendPieces(document, headersFor(contentType))
    : reply(toWhole(document), contentType);
}

function headersFor(contentType: string): Record<string, string> {
  return { "content-type": contentType, "cache-control": CACHE_CONTROL };
}

export function jsonReply(body: unknown): Response {
  return reply(JSON.stringify(body), "application/json");
}

/** The message leaves out the path, as that may hold a token. */
export function unknownRoute(): BootsealError {
  return new BootsealError("unknown-route", "no route has this method and path");
}

/** The one place where an error becomes an RFC 9457 problem document. */
export function problemReply(thrown: unknown, log: LogLine): Response {
  const error = thrown instanceof BootsealError ? thrown : unexpected(thrown);
  const status = STATUSES[error.code] ?? 500;
  log.outcome = error.code;
  if (status >= 500) log.cause = String(error.cause ?? error.message);
  const problem = {
    type: "about:blank",
    title: TITLES[status],
    status,
    code: error.code,
    detail: error.message,
    requestId: log.id,
    errors: error.faults.length > 0 ? error.faults : undefined,
  };
  const headers = { ...headersFor("application/problem+json"), ...ADVICE[status] };
  return new Response(JSON.stringify(problem), { status, headers });
}

/**
 * The message of a library's error may quote secret data, so only its name and place are logged.
 */
function unexpected(thrown: unknown): BootsealError {
  const { name, stack = "" } = thrown instanceof Error ? thrown : new Error();
  const cause = `${name} ${/^ +(at .*:\d+\)?)$/m.exec(stack)?.[1] ?? ""}`;
  const message = "the broker failed; its log has the place under this request's id";
  return new BootsealError("internal", message, { cause });
}
