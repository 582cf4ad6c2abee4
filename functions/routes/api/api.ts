import { Hono } from "hono";
import type { RouteEnv, Services } from "../../broker/context.ts";
import { jsonReply } from "../reply.ts";
import { objectOperations } from "./backup.ts";
import { channelOperations } from "./channels.ts";
import { fleetOperations } from "./fleet.ts";
import { instanceOperations } from "./instances.ts";
import { describeApi } from "./openapi.ts";
import { addOperation } from "./operation.ts";
import { pruneOperation } from "./prune.ts";
import { revisionOperations } from "./revisions.ts";

const OPERATIONS = [
  ...revisionOperations,
  ...channelOperations,
  ...instanceOperations,
  ...fleetOperations,
  pruneOperation,
  ...objectOperations,
];

/** Every operation, each with the types of its own request and reply. */
export type AnyOperation = (typeof OPERATIONS)[number];

export function createApi(services: Services): Hono<RouteEnv> {
  const app = new Hono<RouteEnv>();
  for (const op of OPERATIONS) addOperation(app, services, op);
  let description: object | undefined;
  return app.get("/openapi.json", ({ env: { log } }) => {
    log.route = "/openapi.json";
    description ??= describeApi(OPERATIONS);
    return jsonReply(description);
  });
}
