import { once } from "node:events";
import type { IncomingMessage, Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { BootsealError, messageOf } from "../../shared/errors.ts";
import { parseNetworks } from "../../shared/networks.ts";
import type { ObjectStore } from "../../shared/store/object-store.ts";
import { createBroker } from "../broker/broker.ts";
import { type Environment, listOf, readSetting } from "../broker/settings.ts";
import { clientAddress } from "./client-address.ts";
import { createLog } from "./log.ts";

export interface ServerOptions {
  environment: Environment;
  store: ObjectStore;
  host: string;
  port: number;
}

export interface RunningServer {
  url: string;
  /** Drops a channel's cached pointer, after the store was changed from this process. */
  expire(channel: string): void;
}

// Room for the longest selector that the limits allow, percent-encoded.
const MAX_HEADER_BYTES = 128 * 1024;
const DRAIN_MS = 10_000;

/** Listens only once every setting has been checked, and until the process is told to end. */
export async function startServer({ environment, store, host, port }: ServerOptions): Promise<RunningServer> {
  const { log, flush } = createLog(process.stdout);
  const broker = createBroker({ environment, openStore: () => store, log });
  const { channels } = await broker.ready;
  const proxies = await readSetting(environment, "BOOTSEAL_TRUSTED_PROXIES", (value) =>
    parseNetworks(listOf(value)),
  );

  const server = createAdaptorServer({
    fetch: (request, { incoming }) =>
      broker.fetch(request, () => clientAddress(incoming as IncomingMessage, proxies)),
    serverOptions: { maxHeaderSize: MAX_HEADER_BYTES },
  }) as Server;
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new BootsealError("failed", `cannot listen on ${host} port ${port}: ${messageOf(error)}`);
  });

  const stop = (): void => {
    setTimeout(() => server.closeAllConnections(), DRAIN_MS);
    server.close(() => {
      flush();
      process.stdout.write("", () => process.exit());
    });
  };
  process.once("SIGTERM", stop).once("SIGINT", stop);

  const bound = (server.address() as AddressInfo).port;
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${bound}`,
    expire: (it) => channels.expire(it),
  };
}
