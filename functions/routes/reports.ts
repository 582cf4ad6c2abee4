import type { Hono } from "hono";
import * as z from "zod/mini";
import { withReport } from "../../shared/instances/life.ts";
import { type Report, reportSchema } from "../../shared/instances/report.ts";
import type { StoredInstance } from "../../shared/instances/storage/read.ts";
import { saveInstance } from "../../shared/instances/storage/write.ts";
import { openInstance, openReporter } from "../../shared/instances/token.ts";
import { limits } from "../../shared/limits.ts";
import { outlastingRaces } from "../../shared/store/races.ts";
import type { LogLine, RouteEnv, Services } from "../broker/context.ts";
import { readJson } from "./body.ts";
import { BodyBudget } from "./body-budget.ts";
import { CACHE_CONTROL } from "./reply.ts";
import { requireSeedNetwork } from "./seed.ts";

const verifyingSchema = z.strictObject({ credential: z.string(), report: reportSchema });

export function addReportRoutes(app: Hono<RouteEnv>, services: Services): void {
  const { store, settings } = services;
  const budget = new BodyBudget(limits.anonymousBodiesBytes, services.now);

  app.post("/seed/:token/report", ({ req, env }) => {
    env.log.route = "/seed/{token}/report";
    requireSeedNetwork(settings, env);
    return budget.spend(async (charge) => {
      const report = await readJson(req.raw, limits.reportBytes, reportSchema, charge);
      const open = (): Promise<StoredInstance> =>
        openInstance(store, req.param("token"), "seed-url");
      return accept(services, open, report, env.log);
    });
  });

  app.post("/instance-report", ({ req, env: { log } }) => {
    log.route = "/instance-report";
    return budget.spend(async (charge) => {
      const body = await readJson(req.raw, limits.reportBytes, verifyingSchema, charge);
      return accept(services, () => openReporter(store, body.credential), body.report, log);
    });
  });
}

/** The log gets the report's state, and none of its text. */
function accept(
  services: Services,
  open: () => Promise<StoredInstance>,
  report: Report,
  log: LogLine,
): Promise<Response> {
  return outlastingRaces(async () => {
    const stored = await open();
    log.instance = stored.value.id;
    log.revision = stored.value.seed.revision;
    const reported = withReport(stored.value, report, services.now());
    if (reported) {
      await saveInstance(services, reported, stored);
      log.report = report.state;
    }
    return new Response(null, { status: 204, headers: { "cache-control": CACHE_CONTROL } });
  });
}
