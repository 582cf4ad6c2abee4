import { startAzurite, startInstance } from "../support/hosts/azure.ts";
import { sharingBucket } from "../support/hosts/miniflare.ts";
import { scratchFolder } from "../support/scratch.ts";
import { SETTINGS, startServer, startWorkerd, WORKER } from "./hosts.ts";

/** A workerd process has one thread, so each Worker gets a process, and so does R2, which starts first. */
async function* workers() {
  const state = await scratchFolder("bench");
  for (const name of ["r2", "guests", "api"])
    yield await startWorkerd(WORKER, state, sharingBucket(state, name));
}

async function* instances() {
  const azurite = await startAzurite();
  yield azurite;
  for (;;) yield await startInstance({ ...SETTINGS, BOOTSEAL_CONTAINER_URL: azurite.containerUrl });
}

/** `servers` starts the store, and then one broker after another. */
const deployment = (servers, brokers) => async (keep) => {
  const started = [];
  for await (const server of servers()) if (started.push(keep(server)) > brokers) break;
  return { guests: started[1].url, api: started.at(-1).url };
};

/**
 * The ways in which each host can lay out guests and the management API. Each hands its servers to
 * `keep`, and gives the two URLs.
 */
export const DEPLOYMENTS = {
  node: {
    async Node(keep) {
      const { url } = keep(await startServer("node", "broker"));
      return { guests: url, api: url };
    },
  },
  workerd: {
    "Two Workers": deployment(workers, 2),
    "One Worker": deployment(workers, 1),
  },
  azure: {
    "Azure, same instance": deployment(instances, 1),
    "Azure, another instance": deployment(instances, 2),
  },
};
