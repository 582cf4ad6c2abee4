import type { Hono } from "hono";
import { hasCode } from "../../shared/errors.ts";
import { DEFAULT_CHANNEL } from "../../shared/selector/selector.ts";
import { ALGORITHM, epochSeconds, formatTime } from "../../shared/signing/keyset.ts";
import type { RouteEnv, Services } from "../broker/context.ts";
import { jsonReply } from "./reply.ts";
import { requireLiveKeyset } from "./sign.ts";

const DAY_SECONDS = 86_400;

export interface Liveness {
  /**
   * This is `empty` until the first publish. That is healthy, or a load balancer would block the
   * publish.
   */
  status: "ok" | "empty";
  revision: string | null;
  keyset: {
    issuer: string;
    version: number;
    expires: string;
    secondsLeft: number;
    daysLeft: number;
  };
}

export function addStatusRoutes(app: Hono<RouteEnv>, { settings, channels }: Services): void {
  const { keyset } = settings.signer;
  const jwks = { keys: keyset.keys.map((key) => ({ ...key, alg: ALGORITHM, use: "sig" })) };

  app.get("/.well-known/jwks.json", ({ env: { log } }) => {
    log.route = "/.well-known/jwks.json";
    return jsonReply(jwks);
  });

  app.get("/healthz", async ({ env: { log } }) => {
    log.route = "/healthz";
    const now = epochSeconds(log.time);
    requireLiveKeyset(keyset, now);
    const revision = await channels.resolve(DEFAULT_CHANNEL).catch((error) => {
      if (!hasCode(error, "nothing-published")) throw error;
    });
    const secondsLeft = keyset.exp - now;
    return jsonReply({
      status: revision ? "ok" : "empty",
      revision: revision?.id ?? null,
      keyset: {
        issuer: keyset.iss,
        version: keyset.version,
        expires: formatTime(keyset.exp),
        secondsLeft,
        daysLeft: Math.floor(secondsLeft / DAY_SECONDS),
      },
    } satisfies Liveness);
  });
}
