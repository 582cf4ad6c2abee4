import * as z from "zod/mini";
import { toLossyText } from "../../shared/bytes.ts";
import { BootsealError } from "../../shared/errors.ts";
import { instanceOf } from "../../shared/instance-id.ts";
import { problemIn } from "../../shared/problem.ts";
import { tokenShown } from "./credential.ts";
import { describeRefusal } from "./exchange.ts";
import { send } from "./http.ts";
import type { Reply } from "./reply.ts";
import { routeOf } from "./route.ts";
import { keepsSecrets, type Settings, settingsSchema } from "./settings.ts";
import { readUuid } from "./smbios.ts";

export const REPORTER_FILE = "reporter.json";

const ATTEMPT_MS = 30_000;
const ANSWER_BYTES = 64 * 1024;
const RECORDED = 204;
/** Sending the same report again would get the same answer. */
const FINAL_REFUSALS = [400, 404, 409, 410, 413];

export const reporterSchema = z.object({
  /** The report token. An instance that was registered before there were reports has none. */
  token: z.optional(z.string()),
  /** The SMBIOS UUID of the VM that was given the token, or empty if it had none. */
  uuid: z.string(),
  /** The settings with which the token was fetched. */
  settings: settingsSchema,
});

/** What a boot keeps of its verified reply, for root alone, so that the VM can report later. */
export type Reporter = z.infer<typeof reporterSchema>;

export function reporterOf({ claims }: Reply, settings: Settings, uuid: string): Reporter {
  return { token: claims["report-token"], uuid, settings };
}

/**
 * Makes one attempt to send a report. Returns the reason if the report can never be delivered, and
 * throws if a later attempt may succeed.
 */
export async function sendReport(report: unknown, reporter: Reporter): Promise<string | undefined> {
  const { token, settings } = reporter;
  if (token === undefined) return undefined;
  if (await isClone(reporter, instanceOf(token)))
    return "this disk was provisioned in another VM, and a clone cannot report for its original";
  // Whoever read the token on its way could report SSH host keys of their own.
  if (!keepsSecrets(settings.url)) return "a report needs HTTPS; give the image an https URL";
  const answer = await send(new URL(`${settings.url}/instance-report`), {
    body: JSON.stringify({ credential: token, report }),
    headers: { "content-type": "application/json" },
    route: await routeOf(settings),
    maxBytes: ANSWER_BYTES,
    signal: AbortSignal.timeout(ATTEMPT_MS),
  });
  if (answer.status === RECORDED) return undefined;
  const reason = describeRefusal(settings.url, answer);
  // A proxy may answer 404 for as long as the broker behind it is down.
  if (FINAL_REFUSALS.includes(answer.status) && problemIn(toLossyText(answer.body))) return reason;
  throw new BootsealError("unreachable", reason);
}

async function isClone({ uuid, settings }: Reporter, instance: string): Promise<boolean> {
  const shown = await tokenShown(settings);
  if (shown && shown.instance !== instance) return true;
  return uuid !== "" && uuid !== (await readUuid());
}
