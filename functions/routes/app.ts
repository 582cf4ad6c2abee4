import { Hono } from "hono";
import type { RouteContext, RouteEnv, Services } from "../broker/context.ts";
import { addImageRoutes } from "./images.ts";
import { addInstanceAccessRoute } from "./instance-access.ts";
import { addInstanceDataRoute } from "./instance-data.ts";
import { addNovaRoute } from "./nova.ts";
import { problemReply, unknownRoute } from "./reply.ts";
import { addReportRoutes } from "./reports.ts";
import { addSeedRoutes } from "./seed.ts";
import { addStatusRoutes } from "./status.ts";

export function createApp(services: Services): Hono<RouteEnv> {
  const app = withProblems(new Hono<RouteEnv>());
  addImageRoutes(app, services);
  addNovaRoute(app, services);
  addSeedRoutes(app, services);
  addInstanceDataRoute(app, services);
  addInstanceAccessRoute(app, services);
  addReportRoutes(app, services);
  addStatusRoutes(app, services);

  // The management API is loaded on first use, so that a guest's cold start does not pay for the
  // YAML parser and the checks.
  let api: Hono<RouteEnv> | undefined;
  const manage = async ({ req, env }: RouteContext): Promise<Response> => {
    const { createApi } = await import("./api/api.ts");
    api ??= withProblems(createApi(services));
    return api.fetch(req.raw, env);
  };
  return app.all("/v1/*", manage).get("/openapi.json", manage);
}

function withProblems(app: Hono<RouteEnv>): Hono<RouteEnv> {
  const unknown = unknownRoute();
  return app
    .onError((error, { env }) => problemReply(error, env.log))
    .notFound(({ env }) => problemReply(unknown, env.log));
}
