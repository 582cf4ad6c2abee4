import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { createAdaptorServer } from "@hono/node-server";
import { parseNetworks } from "../../../shared/access/networks.ts";
import { within } from "../../../shared/deadline.ts";
import { messageOf } from "../../../shared/errors.ts";
import type { ObjectStore } from "../../../shared/store/object-store.ts";
import { type Environment, listOf, readSetting } from "../../broker/settings.ts";
import { createBroker } from "../../create-broker.ts";
import { apiInThread } from "./api-thread.ts";
import { clientAddress } from "./client-address.ts";
import { prepareDrain } from "./drain.ts";
import { listen } from "./listen.ts";
import { createLog } from "./log.ts";
import { Metrics } from "./metrics.ts";
import { serveMetrics } from "./metrics-server.ts";
import { piecesSender } from "./send-pieces.ts";

interface ServerOptions {
  environment: Environment;
  /** The server disposes of it when it stops. */
  store: ObjectStore & AsyncDisposable;
  host: string;
  port: number;
}

interface RunningServer {
  url: string;
  metricsUrl: string | undefined;
  /** Makes the broker read a channel again, after this process has changed it in the store. */
  expire(channel: string): void;
}

// This leaves room for the longest selector that the limits allow, percent-encoded.
const MAX_HEADER_BYTES = 128 * 1024;
const SERVER_OPTIONS = {
  maxHeaderSize: MAX_HEADER_BYTES,
  headersTimeout: 10_000,
  connectionsCheckingInterval: 1000,
};
// This frees the reply of a caller that has stopped reading. It exceeds the store's deadlines.
const SILENCE_MS = 120_000;
const LAST_LINES_MS = 1000;

/** Checks every setting, and then serves the broker until the process gets SIGTERM or SIGINT. */
export async function startServer({
  environment,
  store,
  host,
  port,
}: ServerOptions): Promise<RunningServer> {
  // A command ends when its output has no reader, but a server must carry on.
  for (const output of [process.stdout, process.stderr])
    output.removeAllListeners("error").on("error", () => undefined);
  const { log, flush, dropped } = createLog(process.stdout);
  const metrics = new Metrics();
  const broker = createBroker({
    environment,
    openStore: () => store,
    answerApi: apiInThread(environment),
    log(line) {
      metrics.count(line);
      log(line);
    },
  });
  const { channels, settings } = await broker.ready;
  const proxies = await readSetting(environment, "BOOTSEAL_TRUSTED_PROXIES", (value) => {
    const networks = parseNetworks(listOf(value));
    // The API is called over plain HTTP here, so a guest would send its token in the clear.
    if (listOf(value).length > 0 && !settings.publicUrl)
      throw new Error(
        "set BOOTSEAL_PUBLIC_URL to the proxy's URL too, for seed URLs to begin with",
      );
    return networks;
  });
  const metricsUrl = await serveMetrics(environment, () =>
    metrics.render(settings.signer.keyset, dropped()),
  );

  const server = createAdaptorServer({
    fetch: (request, { incoming, outgoing }) =>
      broker.fetch(
        request,
        () => clientAddress(incoming as IncomingMessage, proxies),
        piecesSender(outgoing as ServerResponse),
      ),
    serverOptions: SERVER_OPTIONS,
  }) as Server;
  server.setTimeout(SILENCE_MS);
  const drain = prepareDrain(server);
  const url = await listen(server, host, port);

  let stopping: Promise<void> | undefined;
  async function stop(): Promise<void> {
    await drain();
    try {
      await store[Symbol.asyncDispose]();
    } catch (error) {
      console.error(`bootseal: keep the -wal file with the database: ${messageOf(error)}`);
      process.exitCode = 1;
    }
    await within(LAST_LINES_MS, flush(), () => undefined);
    process.exit();
  }
  // A signal may come twice, as when npm passes on the terminal's, and must not cut the stop short.
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => (stopping ??= stop()));

  return { url, metricsUrl, expire: (it) => channels.expire(it) };
}
