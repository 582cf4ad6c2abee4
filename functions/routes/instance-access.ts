import type { Hono } from "hono";
import { toBytes } from "../../shared/bytes.ts";
import { accessOf } from "../../shared/instances/access.ts";
import { openInstance } from "../../shared/instances/token.ts";
import { limits } from "../../shared/limits.ts";
import { ACCESS_TYPE } from "../../shared/signing/claims.ts";
import type { RouteEnv, Services } from "../broker/context.ts";
import { readJson } from "./body.ts";
import { guestRequestSchema, signAndEncrypt } from "./guest-request.ts";
import { JOSE, reply } from "./reply.ts";

/** Running guests ask this again and again, so it reads one object from the store and no more. */
export function addInstanceAccessRoute(app: Hono<RouteEnv>, services: Services): void {
  app.post("/instance-access", async ({ req, env: { log } }) => {
    log.route = "/instance-access";
    const request = await readJson(req.raw, limits.tokenBodyBytes, guestRequestSchema);
    const { value: instance } = await openInstance(services.store, request.credential, "token");
    const { id } = instance;
    log.instance = id;
    const claims = toBytes(JSON.stringify({ access: accessOf(instance) }));
    return reply(await signAndEncrypt(services, ACCESS_TYPE, request, { id, claims }), JOSE);
  });
}
