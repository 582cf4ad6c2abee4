// The far side of api-thread.ts: a second broker, which answers only the management API.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { Bytes } from "../../../shared/bytes.ts";
import { BootsealError, type ErrorCode } from "../../../shared/errors.ts";
import type { ObjectStore } from "../../../shared/store/object-store.ts";
import type { LogLine } from "../../broker/context.ts";
import type { Environment } from "../../broker/settings.ts";
import { createBroker } from "../../create-broker.ts";
import { createApp } from "../../routes/app.ts";
import { connect } from "./thread-calls.ts";

/** Where this module is, which only the bundler knows. */
export const MODULE_URL = import.meta.url;

/** An error of the host's that the caller must see. Thrown across threads, it would lose its code. */
export interface Refusal {
  code: ErrorCode;
  message: string;
}

interface ApiRequest {
  url: string;
  method: string;
  headers: [string, string][];
  log: LogLine;
}

interface ApiReply {
  status: number;
  headers: Record<string, string>;
  body: Bytes | null;
  log: LogLine;
}

/** What this thread offers. */
export interface ApiSide {
  answer(request: ApiRequest): Promise<ApiReply>;
}

/** What the guests' thread offers: the store, and the next part of a body, by its request's id. */
export interface GuestSide extends ObjectStore {
  read(id: string): Promise<Bytes | Refusal | undefined>;
}

if (parentPort && workerData?.apiEnvironment) serve(parentPort, workerData.apiEnvironment);

function serve(port: MessagePort, environment: Environment): void {
  const { call } = connect<GuestSide>(port, { answer } satisfies ApiSide);
  const store: ObjectStore = {
    get: (...args) => call("get", ...args),
    put: (...args) => call("put", ...args),
    delete: (...args) => call("delete", ...args),
    list: (...args) => call("list", ...args),
  };
  const broker = createBroker({ environment, openStore: () => store, log: () => undefined });
  const app = broker.ready.then(createApp);

  function bodyOf(id: string): ReadableStream<Bytes> {
    const pull = async (stream: ReadableStreamDefaultController<Bytes>): Promise<void> => {
      const chunk = await call("read", id);
      if (!chunk) stream.close();
      else if ("code" in chunk) stream.error(new BootsealError(chunk.code, chunk.message));
      else stream.enqueue(chunk);
    };
    // Nothing is read ahead, so the body of an unknown caller is never read.
    return new ReadableStream({ pull }, { highWaterMark: 0 });
  }

  async function answer({ url, method, headers, log }: ApiRequest): Promise<ApiReply> {
    const body = method === "GET" || method === "HEAD" ? null : bodyOf(log.id);
    const request = new Request(url, { method, headers, body, duplex: "half" });
    // Only the seed routes ask for the caller's address.
    const response = await (await app).fetch(request, { log, clientAddress: () => undefined });
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: response.body && new Uint8Array(await response.arrayBuffer()),
      log,
    };
  }
}
