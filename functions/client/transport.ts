import { version } from "../../package.json";
import { type Bytes, toLossyText } from "../../shared/bytes.ts";
import { BootsealError, failed, messageOf, quoted, wrongCall } from "../../shared/errors.ts";
import { problemIn } from "../../shared/problem.ts";
import { FORMAT } from "../../shared/store/checksummed.ts";
import { ENDPOINTS, type OperationId } from "../routes/api/endpoints.ts";
import { type CallOptions, retrying, throwIfAborted } from "./retry.ts";
import type { BodyOf, QueryOf, ReplyOf } from "./types.ts";

/** What a client is made from. Its `CallOptions` are the defaults of every call. */
export interface ClientOptions extends CallOptions {
  /** The broker's URL, which may have a path. */
  url: string | URL;
  /** An API token. It is sent only to `url`, and a redirect is never followed. */
  token: string;
  /** Sends the requests, and must honour `signal` and `redirect`. The default is the global one. */
  fetch?: ((url: string, init: RequestInit) => Response | Promise<Response>) | undefined;
}

/** The options of a call that changes an instance. */
export interface WriteOptions extends CallOptions {
  /** Change the instance only if this is still its `etag`. Otherwise `precondition-failed`. */
  ifMatch?: string | undefined;
}

export interface ApiRequest<Id extends OperationId> {
  /** The values for the placeholders in the path, in order. */
  names?: string[];
  query?: QueryOf<Id>;
  body?: BodyOf<Id>;
  onlyCreate?: boolean;
}

export type Send = <Id extends OperationId>(
  id: Id,
  request: ApiRequest<Id>,
  options?: WriteOptions,
) => Promise<ReplyOf<Id> & Tag<Id>>;

type Tag<Id extends OperationId> = (typeof ENDPOINTS)[Id][1] extends `${string}{id}${string}`
  ? { etag: string }
  : unknown;

const TIMEOUT_MS = 60_000;
// A timer that is set for longer than this fires at once.
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
export const HEADER_VALUE = /^[!-~]+$/;

/** Makes the function that calls any operation, and turns every failure into a `BootsealError`. */
export function connect({ url, token, fetch: ownFetch, ...defaults }: ClientOptions): Send {
  const base = baseOf(url);
  // The runtime's own complaint about a bad header would quote the token.
  if (typeof token !== "string" || !HEADER_VALUE.test(token.trim()))
    throw wrongCall("the API token is missing, or has characters that no token has");
  const secret = token.trim();
  const hide = (text: string): string => text.replaceAll(secret, "[token]");

  async function exchange(path: string, init: RequestInit, options: CallOptions): Promise<Answer> {
    const { signal, timeoutMs = TIMEOUT_MS } = options;
    const timeout = AbortSignal.timeout(Math.min(Math.ceil(timeoutMs), LONGEST_TIMEOUT_MS));
    try {
      const response = await (ownFetch ?? fetch)(base + path, {
        ...init,
        redirect: "manual",
        signal: AbortSignal.any(signal ? [signal, timeout] : [timeout]),
      });
      return { response, bytes: new Uint8Array(await response.arrayBuffer()) };
    } catch (error) {
      throwIfAborted(signal);
      // The runtime's error is not kept as the cause, since it may hold the request's headers.
      const reason = (error as Error | undefined)?.cause ?? error;
      const cause = timeout.aborted
        ? "ETIMEDOUT"
        : (reason as { code?: unknown } | undefined)?.code;
      const message = hide(`cannot reach ${base}: ${messageOf(reason)}`);
      throw new BootsealError("unreachable", message, { cause });
    }
  }

  function errorIn({ response: { status }, bytes }: Answer): BootsealError {
    const problem = status >= 400 && problemIn(toLossyText(bytes));
    if (problem) {
      const faults = problem.faults.map((it) => ({
        field: hide(it.field),
        message: hide(it.message),
      }));
      return new BootsealError(problem.code, hide(problem.message), { faults });
    }
    const message = `${base} answered ${status}, and not as a broker does; check the broker's URL`;
    // A platform in front of the broker answers in its place when it throttles or cannot reach it.
    return status === 429 || status >= 500
      ? new BootsealError("unreachable", message)
      : failed(message);
  }

  function replyIn(answer: Answer, id: OperationId): unknown {
    const { ok, status, headers } = answer.response;
    if (!ok) throw errorIn(answer);
    if (status === 204) return undefined;
    if (id === "exportObject") return answer.bytes;
    // A proxy that compresses a reply marks its ETag as weak. If it drops the ETag, the empty one
    // matches no instance, so that a conditional write fails and does not become unconditional.
    const etag = headers.get("etag")?.replace(/^W\//, "") ?? '""';
    try {
      const reply = JSON.parse(toLossyText(answer.bytes));
      return ENDPOINTS[id][1].includes("{id}") ? { ...reply, etag } : reply;
    } catch {
      throw errorIn(answer);
    }
  }

  return async (id, { names = [], query = {}, body, onlyCreate }, given = {}) => {
    const options = withDefaults(given, defaults);
    const { ifMatch } = given;
    if (ifMatch !== undefined && !HEADER_VALUE.test(ifMatch))
      throw wrongCall("ifMatch must be the etag of an instance");
    const [method, template] = ENDPOINTS[id];
    const path = fill(template, names) + searchOf(query);
    const isBytes = id === "importObject";
    const init = {
      method,
      headers: {
        authorization: `Bearer ${secret}`,
        "content-type": isBytes ? "application/octet-stream" : "application/json",
        "user-agent": `bootseal/${version}`,
        ...(id === "exportObject" && { "bootseal-format": String(FORMAT) }),
        ...(ifMatch !== undefined && { "if-match": ifMatch }),
        ...(onlyCreate && { "if-none-match": "*" }),
      },
      body: isBytes ? (body as Bytes) : toJson(body),
    };
    const attempt = async (): Promise<unknown> => replyIn(await exchange(path, init, options), id);
    return (await retrying(id, options, attempt)) as never;
  };
}

interface Answer {
  response: Response;
  bytes: Bytes;
}

/** A call's own options win, but either signal can abort it. */
export function withDefaults(given: CallOptions, defaults: CallOptions): CallOptions {
  const { timeoutMs = defaults.timeoutMs, attempts = defaults.attempts } = given;
  if (!((timeoutMs ?? 0) >= 0 && (attempts ?? 1) >= 1))
    throw wrongCall("timeoutMs must be a number from 0, and attempts a number from 1");
  const signal =
    given.signal && defaults.signal
      ? AbortSignal.any([given.signal, defaults.signal])
      : (given.signal ?? defaults.signal);
  return { timeoutMs, attempts, signal, onRetry: given.onRetry ?? defaults.onRetry };
}

function toJson(body: unknown): string | null {
  try {
    return JSON.stringify(body, (_, value) => refuseMap(value)) ?? null;
  } catch (error) {
    throw wrongCall(`the request cannot be sent as JSON: ${messageOf(error)}`);
  }
}

/** A Map or a Set would pass for an empty object, such as a catalog with no files. */
export function refuseMap<Value>(value: Value): Value {
  if (value instanceof Map || value instanceof Set)
    throw wrongCall("give a plain object or an array in place of a Map or a Set");
  return value;
}

export function baseOf(url: string | URL): string {
  const parsed = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (
    !parsed ||
    !/^https?:$/.test(parsed.protocol) ||
    parsed.href !== parsed.origin + parsed.pathname
  )
    throw wrongCall("the broker's URL must be http or https, with no user, query or fragment");
  return parsed.href.replace(/\/+$/, "");
}

/** Escapes each name, so that it stays one segment and cannot lead to another route. */
function fill(template: string, names: string[]): string {
  let next = 0;
  return template.replace(/\{\w+\}/g, () => {
    const name = names[next++];
    // No escape keeps a URL parser from resolving dots, and "undefined" would be a valid id.
    if (typeof name !== "string" || /^\.{0,2}$/.test(name))
      throw wrongCall(`${quoted(String(name))} is not a name`);
    return encodeURIComponent(name.toWellFormed());
  });
}

function searchOf(query: object): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}
