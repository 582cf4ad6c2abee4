import { setTimeout } from "node:timers/promises";
import { version } from "../../package.json";
import {
  BootsealError,
  type ErrorCode,
  hasCode,
  messageOf,
  wrongCall,
} from "../../shared/errors.ts";
import { problemIn } from "../../shared/problem.ts";
import { inert, say } from "./output.ts";

export interface ApiCall {
  method?: "GET" | "PUT" | "PATCH" | "POST" | "DELETE";
  /** The body is sent as JSON, unless it is bytes. */
  body?: unknown;
  headers?: Record<string, string>;
  /** Whether the call may be retried, because a repeat has no further effect. A GET always may. */
  repeatable?: boolean;
  timeoutMs?: number;
}

const TIMEOUT_MS = 300_000;
const ATTEMPTS = 3;
// A platform in front of the broker may drop a connection.
const DROPPED = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];

export function brokerUrl(): string {
  const url = URL.parse(process.env.BOOTSEAL_URL?.trim() ?? "");
  if (url && /^https?:$/.test(url.protocol)) return url.href.replace(/\/+$/, "");
  throw wrongCall("set BOOTSEAL_URL to the broker's URL, such as http://127.0.0.1:8080");
}

/** Calls the management API, and turns a problem document back into the error that it came from. */
export async function callApi<Reply>(path: string, call: ApiCall = {}): Promise<Reply> {
  const response = await requestApi(path, call);
  if (response.status === 204) return undefined as Reply;
  return JSON.parse(await response.text().catch(throwUnreachable));
}

/** Gets an object, or undefined if the broker answers with the error code `absent`. */
export function findInApi<Reply>(path: string, absent: ErrorCode): Promise<Reply | undefined> {
  return callApi<Reply>(path).catch((error) => {
    if (!hasCode(error, absent)) throw error;
    return undefined;
  });
}

/** Sends one request with the API token, and tries a repeatable one again after a passing fault. */
export async function requestApi(
  path: string,
  {
    method = "GET",
    body,
    headers,
    repeatable = method === "GET",
    timeoutMs = TIMEOUT_MS,
  }: ApiCall = {},
): Promise<Response> {
  const url = brokerUrl();
  const token = process.env.BOOTSEAL_TOKEN?.trim() ?? "";
  if (!/^[!-~]+$/.test(token)) throw wrongCall("set BOOTSEAL_TOKEN to an API token");
  const isBytes = body instanceof Uint8Array;
  let attempt = 1;
  let isIndexing = false;
  for (;;) {
    const mayRepeat = repeatable && attempt < ATTEMPTS;
    const response = await fetch(url + path, {
      method,
      headers: {
        ...headers,
        authorization: `Bearer ${token}`,
        "content-type": isBytes ? "application/octet-stream" : "application/json",
        "user-agent": `bootseal/${version}`,
      },
      body: isBytes ? body : (JSON.stringify(body) ?? null),
      redirect: "manual",
      signal: AbortSignal.timeout(timeoutMs),
    }).catch((error) =>
      mayRepeat && DROPPED.includes(error.cause?.code) ? undefined : throwUnreachable(error),
    );
    if (response?.ok) return response;
    if (response) {
      const error = await errorIn(response);
      if (error.code === "indexing") {
        if (!isIndexing) say("The broker is indexing its instances, which it does only once...");
        isIndexing = true;
        // Each call indexes some more, so a pause would gain nothing.
        continue;
      }
      if (!mayRepeat || !["store-unavailable", "unreachable"].includes(error.code)) throw error;
    }
    await setTimeout(1000 * attempt++);
  }
}

async function errorIn(response: Response): Promise<BootsealError> {
  const problem = problemIn(await response.text().catch(() => ""));
  // The message may quote a guest's report.
  if (problem) return new BootsealError(problem.code, inert(problem.message), problem);
  // A platform in front of the broker answers in its place when it throttles or cannot reach it.
  const { status } = response;
  return new BootsealError(
    status === 429 || status >= 500 ? "unreachable" : "failed",
    `${brokerUrl()} answered ${status}, and not as a broker does; check BOOTSEAL_URL`,
  );
}

/** Follows a list's cursor to its end. */
export async function* pagesOf<Page>(
  path: string,
  filters: Record<string, string> = {},
): AsyncGenerator<Page> {
  let cursor: string | undefined;
  do {
    const query = new URLSearchParams({ ...filters, limit: "1000", ...(cursor && { cursor }) });
    const page = await callApi<{ cursor?: string }>(`${path}?${query}`);
    yield page as Page;
    cursor = page.cursor;
  } while (cursor);
}

/** Yields the names in each page's `field`. */
export async function* listAll(path: string, field: string): AsyncGenerator<string> {
  for await (const page of pagesOf<Record<string, string[]>>(path)) yield* page[field] ?? [];
}

/** A template tag that escapes each name in a path, so that none can lead to another route. */
export function apiPath(strings: TemplateStringsArray, ...names: string[]): string {
  const dots = names.find((name) => /^\.{0,2}$/.test(name));
  if (dots !== undefined) throw wrongCall(`"${dots}" is not a name`);
  return String.raw({ raw: strings }, ...names.map(encodeURIComponent));
}

export function throwUnreachable(error: Error): never {
  const reason = messageOf(error.cause ?? error);
  throw new BootsealError("unreachable", `cannot reach ${brokerUrl()}: ${reason}`);
}
