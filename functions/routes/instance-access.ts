import type { Hono } from "hono";
import { calculateJwkThumbprint } from "jose";
import * as z from "zod/mini";
import { toBytes } from "../../shared/bytes.ts";
import { accessOf } from "../../shared/instances/access.ts";
import { openInstance } from "../../shared/instances/token.ts";
import { limits } from "../../shared/limits.ts";
import { ACCESS_TYPE, credentialHash } from "../../shared/signing/claims.ts";
import { encryptTo } from "../../shared/signing/encrypt.ts";
import { pointOf } from "../../shared/signing/keyset.ts";
import type { RouteEnv, Services } from "../broker/context.ts";
import { readJson } from "./body.ts";
import { BodyBudget } from "./body-budget.ts";
import { requestSchema } from "./instance-data.ts";
import { JOSE, reply } from "./reply.ts";
import { signClaims } from "./sign.ts";

const tokenRequestSchema = z.omit(requestSchema, { delivery: true });

/** Running guests ask this again and again, so it reads one object from the store and no more. */
export function addInstanceAccessRoute(app: Hono<RouteEnv>, services: Services): void {
  const budget = new BodyBudget(limits.anonymousBodiesBytes, services.now);
  app.post("/instance-access", ({ req, env: { log } }) => {
    log.route = "/instance-access";
    return budget.spend(async (charge) => {
      const body = await readJson(req.raw, limits.tokenBodyBytes, tokenRequestSchema, charge);
      const { value: instance } = await openInstance(services.store, body.credential, "token");
      log.instance = instance.id;
      const binding = {
        nonce: body.nonce,
        sub: instance.id,
        credential: await credentialHash(body.credential),
        recipient: await calculateJwkThumbprint(pointOf(body.key)).catch(() => ""),
      };
      const data = toBytes(JSON.stringify({ access: accessOf(instance) }));
      const jws = await signClaims(services, ACCESS_TYPE, binding, data);
      return reply(await encryptTo(body.key, jws), JOSE);
    });
  });
}
