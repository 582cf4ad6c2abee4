import type { Hono } from "hono";
import { calculateJwkThumbprint } from "jose";
import * as z from "zod/mini";
import { toBytes } from "../../shared/bytes.ts";
import { openInstance } from "../../shared/instances/token.ts";
import { limits } from "../../shared/limits.ts";
import { credentialHash, INSTANCE_TYPE, NONCE } from "../../shared/signing/claims.ts";
import { encryptTo } from "../../shared/signing/encrypt.ts";
import { pointOf, publicKeySchema } from "../../shared/signing/keyset.ts";
import type { RouteEnv, Services } from "../broker/context.ts";
import { readJson } from "./body.ts";
import { JOSE, reply } from "./reply.ts";
import { signClaims } from "./sign.ts";

const requestSchema = z.strictObject({
  delivery: z.enum(["token"], 'must be "token"'),
  credential: z.string(),
  nonce: z.string().check(z.regex(NONCE, "must be 16 to 128 base64url characters")),
  key: publicKeySchema,
});

export function addInstanceDataRoute(app: Hono<RouteEnv>, services: Services): void {
  app.post("/instance-data", async ({ req, env: { log } }) => {
    log.route = "/instance-data";
    const { credential, nonce, key } = await readJson(req.raw, limits.guestBodyBytes, requestSchema);
    const recipient = await calculateJwkThumbprint(pointOf(key)).catch(() => "");
    const { id, record, seed } = await openInstance(services.store, credential, "token");
    log.instance = id;
    log.revision = seed.revision;

    const binding = { nonce, sub: id, credential: await credentialHash(credential), recipient };
    const data = toBytes(JSON.stringify({ ...seed, "user-data": record.userData ?? null }));
    return reply(await encryptTo(key, await signClaims(services, INSTANCE_TYPE, binding, data)), JOSE);
  });
}
