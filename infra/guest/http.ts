import { once } from "node:events";
import type { IncomingMessage, RequestOptions } from "node:http";
import { version } from "../../package.json";
import { type Bytes, readUpTo } from "../../shared/bytes.ts";
import { BootsealError, messageOf } from "../../shared/errors.ts";
import { formatBytes } from "../../shared/limits.ts";

export interface HttpRequest {
  /** Makes it a POST. */
  body?: string;
  headers?: Record<string, string>;
  maxBytes: number;
  /** Ends the whole exchange. */
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  body: Bytes;
}

const SILENCE_MS = 15_000;

/** Follows no redirect and uses no proxy. Not `fetch`, which takes longer to load than the rest of a run. */
export async function send(url: URL, { body, headers, maxBytes, signal }: HttpRequest): Promise<HttpReply> {
  const client = process.getBuiltinModule(
    url.protocol === "https:" ? "node:https" : "node:http",
  ) as typeof import("node:http");
  const options: RequestOptions = {
    method: body === undefined ? "GET" : "POST",
    // Bot checks turn away the default names of common clients.
    headers: { "user-agent": `bootseal-guest/${version}`, ...headers },
    timeout: SILENCE_MS,
    agent: false,
    signal,
  };
  const request = client.request(url, options);
  request
    .on("timeout", () => request.destroy(new Error(`silent for ${SILENCE_MS / 1000} s`)))
    .on("error", () => undefined);
  let reply: HttpReply;
  try {
    const [response] = (await once(request.end(body), "response")) as [IncomingMessage];
    reply = { status: response.statusCode ?? 0, body: await readUpTo(response, maxBytes) };
  } catch (error) {
    throw new BootsealError(
      "unreachable",
      `cannot reach ${url.origin}: ${signal.aborted ? "out of time" : messageOf(error)}`,
    );
  }
  if (reply.body.length <= maxBytes) return reply;
  throw new BootsealError(
    "too-large",
    `the reply from ${url.origin} passes the limit of ${formatBytes(maxBytes)}`,
  );
}
