import { type ClientRequest, request as requestHttp, setGlobalProxyFromEnv } from "node:http";
import { request as requestHttps } from "node:https";
import { version } from "../../package.json";
import type { Bytes } from "../../shared/bytes.ts";
import { BootsealError } from "../../shared/errors.ts";
import { tooLarge } from "../../shared/limits.ts";
import { interimFault, trailerFault } from "./http-framing.ts";
import type { Route } from "./route.ts";
import { spend } from "./v8.ts";
import { wellFormed } from "./well-formed.ts";

interface HttpRequest {
  /** A request with a body is a POST, and any other is a GET. */
  body?: string | undefined;
  headers?: Record<string, string>;
  route?: Route | undefined;
  maxBytes: number;
  /** Aborts the request, and the reading of its reply. */
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  /** Unless the status is 200, this is only the start of the body. */
  body: Bytes;
}

const SWITCHING_PROTOCOLS = 101;
const ERROR_BYTES = 64 * 1024;
const SILENCE_MS = 15_000;
const GRACE_MS = 5000;
const SLOWEST_BYTES_PER_MS = 32;

/**
 * Sends one request, and follows no redirect. It avoids `fetch`, which takes longer to load than the
 * rest of a run takes.
 */
export async function send(url: URL, options: HttpRequest): Promise<HttpReply> {
  const body = new Body();
  try {
    const status = await exchange(url, options, body);
    if (body.size > options.maxBytes)
      throw tooLarge(`the reply from ${url.origin}`, options.maxBytes);
    return { status, body: body.bytes() };
  } finally {
    // The request's listeners refer to each other and to the body, and the compiled agent is slow to
    // free such a circle.
    body.reserve(0);
  }
}

/** Reads the reply into `body`, as far as there is room, and returns its status. */
function exchange(url: URL, options: HttpRequest, body: Body): Promise<number> {
  const { maxBytes, signal } = options;
  return new Promise((resolve, reject) => {
    const request = open(url, options);
    /** This is zero until the reply's head has come. */
    let status = 0;
    let isWhole = (): boolean => false;
    // Only the first outcome counts, so the errors that closing the connection causes are ignored.
    const end = (error?: BootsealError): void => {
      if (error) reject(error);
      else resolve(status);
      signal.removeEventListener("abort", giveUp);
      request.destroy();
    };
    const fail = (reason: string): void => end(lost(url, status, reason));
    const giveUp = (): void => fail("out of time");

    // By default, headers past the thousandth would be hidden from the checks below.
    request.maxHeadersCount = 0;
    signal.addEventListener("abort", giveUp);
    request.on("timeout", () => fail(`silent for ${SILENCE_MS / 1000} s`));
    request.on("error", (error) => {
      // Node objects to bytes after a whole reply, but only if they come in its last packet.
      if (!isWhole()) fail(reasonOf(error));
    });
    request.on("information", ({ httpVersion, headers }) => {
      const fault = interimFault(httpVersion, headers);
      if (fault) fail(fault);
    });
    // With no listener for this, Node answers a 101 by closing the connection and reporting
    // nothing.
    request.on("upgrade", (_response, socket) => {
      status = SWITCHING_PROTOCOLS;
      end();
      socket.destroy();
    });
    request.on("response", (response) => {
      status = response.statusCode ?? 0;
      isWhole = () => response.complete;
      response.on("error", (error) => fail(reasonOf(error)));
      const declared = Number(response.headers["content-length"] ?? maxBytes);
      if (status === 200 && declared > maxBytes)
        return end(tooLarge(`the reply from ${url.origin}`, maxBytes));
      body.reserve(status === 200 ? declared + 1 : ERROR_BYTES);
      response.on("data", (chunk: Buffer) => {
        body.add(chunk);
        if (body.isFull()) end();
        else if (body.isTrickling()) fail(`slower than ${SLOWEST_BYTES_PER_MS} KB/s`);
      });
      response.on("end", () => {
        const fault = trailerFault(response.rawTrailers);
        if (status !== 200 || !fault) return end();
        end(new BootsealError("malformed-reply", `the reply from ${url.origin} has ${fault}`));
      });
    });
    if (signal.aborted) giveUp();
    else request.end(options.body ?? "");
  });
}

function open(url: URL, { body, headers: given, route }: HttpRequest): ClientRequest {
  const method = body === undefined ? "GET" : "POST";
  const headers: Record<string, string> = {
    // The bot checks of some CDNs refuse the default user agents of common clients.
    "user-agent": `bootseal-guest/${version}`,
    connection: "close",
    ...given,
  };
  const timeout = SILENCE_MS;
  // Only the global agent can use a proxy, and Azure's own services must never go through one.
  if (url.protocol === "http:") return requestHttp(url, { method, headers, timeout, agent: false });
  if (route?.proxy) setGlobalProxyFromEnv({ HTTPS_PROXY: route.proxy });
  return requestHttps(url, { method, headers, timeout, ca: route?.ca });
}

/** The message may quote a proxy's status line, or the names in a certificate. */
function reasonOf({ message }: Error): string {
  // After a semicolon, the runtime's TLS errors advise options of Node's that the agent lacks.
  return wellFormed(message).split("; ")[0] ?? "";
}

/** Makes the error for an exchange that broke off, before the reply's status or after it. */
function lost(url: URL, status: number, reason: string): BootsealError {
  return new BootsealError(
    status === 200 ? "malformed-reply" : "unreachable",
    status === 0
      ? `cannot reach ${url.origin}: ${reason}; check the URL and the network`
      : `the reply from ${url.origin} did not come whole: ${reason}; check any proxy on the way`,
  );
}

/**
 * Gathers a body in one buffer, so that it is held in memory only once. The part of the buffer
 * that is never written takes no memory.
 */
class Body {
  size = 0;
  private buffer: Bytes = Buffer.alloc(0);
  private start = 0;

  /** Starts again, empty. */
  reserve(room: number): void {
    this.buffer = Buffer.alloc(room);
    this.size = 0;
    this.start = performance.now();
  }

  add(chunk: Uint8Array): void {
    const part = chunk.subarray(0, this.buffer.length - this.size);
    this.buffer.set(part, this.size);
    this.size += part.length;
    spend(chunk);
  }

  isFull(): boolean {
    return this.size === this.buffer.length;
  }

  /** A reply that trickles in would meet neither the limit on silence nor the limit on size. */
  isTrickling(): boolean {
    return performance.now() > this.start + GRACE_MS + this.size / SLOWEST_BYTES_PER_MS;
  }

  bytes(): Bytes {
    return this.buffer.subarray(0, this.size);
  }
}
