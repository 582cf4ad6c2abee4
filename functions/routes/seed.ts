import type { Hono } from "hono";
import { fromBase64 } from "#base64";
import { BootsealError, quoted } from "../../shared/errors.ts";
import type { Instance } from "../../shared/instances/instance.ts";
import {
  readNetworkConfig,
  readPart,
  readPlatformData,
} from "../../shared/instances/storage/read.ts";
import { openInstance } from "../../shared/instances/token.ts";
import { RENDERERS } from "../../shared/provisioners/renderers.ts";
import { outlastingRaces } from "../../shared/store/races.ts";
import type { RequestFacts, RouteEnv, Services } from "../broker/context.ts";
import type { Settings } from "../broker/settings.ts";
import { reply, TEXT } from "./reply.ts";

type Answer = (services: Services, instance: Instance) => Response | Promise<Response>;

// An absent part is an empty 200: cloud-init would retry a 404 for ten seconds.
const PARTS: Record<string, Answer> = {
  "meta-data": (_, { seed }) => reply(seed["meta-data"], TEXT),
  "network-config": async ({ store }, instance) =>
    reply(await readNetworkConfig(store, instance), TEXT),
  "user-data": async ({ store }, instance) =>
    reply(
      fromBase64((await readPart(store, instance, "userData")) ?? ""),
      "application/octet-stream",
    ),
};
for (const { document, contentType, holdsUserData, toDocument } of RENDERERS) {
  PARTS[document] = async (services, instance) => {
    const [data, userData] = await Promise.all([
      readPlatformData(services, instance),
      holdsUserData ? readPart(services.store, instance, "userData") : undefined,
    ]);
    return reply(await toDocument(data, userData), contentType);
  };
}

export function addSeedRoutes(app: Hono<RouteEnv>, services: Services): void {
  for (const [part, answer] of Object.entries(PARTS)) {
    const route = `/seed/{token}/${part}`;
    // tiny-cloud adds a slash of its own to the seed URL, which cloud-init needs to end in one.
    const paths = [`/seed/:token/${part}`, `/seed/:token//${part}`] as const;
    app.on("GET", [...paths], ({ req, env }) => {
      const { log } = env;
      log.route = route;
      requireSeedNetwork(services.settings, env);
      return outlastingRaces(async () => {
        const { value } = await openInstance(services.store, req.param("token"), "seed-url");
        log.instance = value.id;
        log.revision = value.seed.revision;
        if (!value.isSeedClosed) return answer(services, value);
        const message =
          "this seed closed when its guest reported; a rebuild or a new token opens it";
        throw new BootsealError("seed-closed", message);
      });
    });
  }
}

export function requireSeedNetwork(settings: Settings, { clientAddress }: RequestFacts): void {
  const address = clientAddress();
  if (settings.seedNetworks(address)) return;
  const caller = address ? `the address ${quoted(address)}` : "a caller whose address is unknown";
  throw new BootsealError("network-refused", `${caller} is not in BOOTSEAL_SEED_NETWORKS`);
}
