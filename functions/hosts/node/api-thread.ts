import { Worker } from "node:worker_threads";
import type { Bytes } from "../../../shared/bytes.ts";
import { BootsealError, messageOf } from "../../../shared/errors.ts";
import { CHANNELS } from "../../../shared/store/channels.ts";
import type { AnswerApi, Services } from "../../broker/context.ts";
import type { Environment } from "../../broker/settings.ts";
import { unknownRoute } from "../../routes/reply.ts";
import type { ApiSide, GuestSide, Refusal } from "./api-worker.ts";
import { type Connection, connect } from "./thread-calls.ts";

// The Fetch API cannot make a request with these, and the API has no such route.
const UNSENDABLE = ["TRACE", "TRACK", "CONNECT"];
// Sending a chunk copies it, and Azure gives a whole body as one chunk.
const CHUNK_BYTES = 1024 * 1024;

/**
 * Runs the management API in a thread of its own, so that nothing that it parses, checks or encodes
 * can keep a guest waiting. The thread starts with the first call, and again after a crash.
 */
export function apiInThread(environment: Environment): AnswerApi {
  const bodies = new Map<string, AsyncIterator<Bytes, undefined>>();
  let thread: Promise<Connection<ApiSide>> | undefined;

  async function start({ store, channels }: Services): Promise<Connection<ApiSide>> {
    // Importing it on demand has the bundler put it in a file of its own.
    const { MODULE_URL } = await import("./api-worker.ts");
    const workerData = { apiEnvironment: { ...environment } };
    const worker = new Worker(new URL(MODULE_URL), { workerData });
    // Whoever is told that a channel has moved or gone must find that guests get the change.
    async function follow(key: string, write: Promise<boolean>): Promise<boolean> {
      const wrote = await write;
      if (key.startsWith(CHANNELS)) await channels.advance(key.slice(CHANNELS.length));
      return wrote;
    }
    const connection = connect<ApiSide>(worker, {
      ...store,
      put: (key, body, etag) => follow(key, store.put(key, body, etag)),
      delete: (key, etag) => follow(key, store.delete(key, etag)),
      read: (id) =>
        (bodies.get(id) as AsyncIterator<Bytes>).next().then(({ value }) => value, refusalOf),
    } satisfies GuestSide);
    worker.on("error", (error) => {
      thread = undefined;
      const cause = `the API's thread failed: ${messageOf(error)}`;
      connection.fail(
        new BootsealError("store-unavailable", "the API stopped; try again", { cause }),
      );
    });
    worker.unref();
    return connection;
  }

  return async (request, { log }, services) => {
    const { url, method } = request;
    if (UNSENDABLE.includes(method)) throw unknownRoute();
    const sent = { url, method, log, headers: [...request.headers] };
    thread ??= start(services);
    const { call } = await thread;
    bodies.set(log.id, chunksOf(request));
    const reply = await call("answer", sent).finally(() => bodies.delete(log.id));
    Object.assign(log, reply.log);
    return new Response(reply.body, { status: reply.status, headers: reply.headers });
  };
}

/** A generator does not touch the body until its first chunk is asked for. */
async function* chunksOf(request: Request): AsyncGenerator<Bytes, undefined> {
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    for (let start = 0; start < chunk.length; start += CHUNK_BYTES)
      yield new Uint8Array(chunk.subarray(start, start + CHUNK_BYTES));
  }
}

function refusalOf(error: unknown): Refusal {
  if (!(error instanceof BootsealError)) throw error;
  return { code: error.code, message: error.message };
}
