// The broker and the checker are loaded when they are first called, so that a program that imports
// the package only for its client or its verifier does not pay for them.
import type { CatalogCheck, CheckOptions } from "./checker/result.ts";
import type { Broker, BrokerOptions } from "./create-broker.ts";

type Content = string | Uint8Array;

/**
 * Checks a catalog that is in memory. It finds what `bootseal check --no-validators` does.
 *
 * @param files Each file as text or bytes, by its path in the catalog, such as `10-time/layer.yaml`.
 * @param options Whether a warning fails the check.
 * @returns The problems and, if it is `ok`, the files for the client's `createRevision`. A faulty
 * catalog does not throw.
 */
export async function checkCatalog(
  files: Record<string, Content> | ReadonlyMap<string, Content>,
  options: CheckOptions = {},
): Promise<CatalogCheck> {
  const { checkFiles } = await import("./checker/result.ts");
  return checkFiles(files instanceof Map ? files : new Map(Object.entries(files)), options);
}

/**
 * Creates the whole broker, for any host that has the Web APIs.
 *
 * @param options The settings, the store and the log.
 * @returns The broker, at once. It never throws: the settings are read in the background, and
 * requests wait for them.
 */
export function createBroker(options: BrokerOptions): Broker {
  let broker: Broker | undefined;
  const loading = import("./create-broker.ts").then((module) => {
    broker = module.createBroker(options);
    return broker;
  });
  const ready = loading.then((it) => it.ready);
  ready.catch(() => undefined);
  return {
    ready,
    // A platform may add arguments, such as a Worker's context, which must not pass for `sendPieces`.
    fetch: (request, clientAddress) =>
      broker?.fetch(request, clientAddress) ??
      loading.then((it) => it.fetch(request, clientAddress)),
  };
}
