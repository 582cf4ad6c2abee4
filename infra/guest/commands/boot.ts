import { wrongCall } from "../../../shared/errors.ts";
import { thenClose } from "../attest/close.ts";
import { besideVendorData } from "../boot/beside.ts";
import { currentSeed, keptSeed } from "../boot/datasource.ts";
import { prepareIgnition } from "../boot/ignition.ts";
import { print } from "../print.ts";
import type { Reply } from "../reply.ts";
import { readSettings, type Settings } from "../settings.ts";

const USAGE =
  "boot is for an image's glue, and takes local, network, beside INSTANCE-ID, ignition or close";

/**
 * Runs one stage of a boot. For cloud-init's stages it prints the verified claims as JSON, or null
 * if there are none yet.
 */
export async function runBoot([stage, instanceId]: string[]): Promise<void> {
  if (stage === "--help") return print(USAGE);
  if (stage === "local") return printClaims(await keptSeed(await readSettings()));
  if (stage === "network") return attesting(async (it) => printClaims(await currentSeed(it)));
  if (stage === "beside" && instanceId)
    return printClaims(await besideVendorData(await readSettings(), instanceId));
  if (stage === "ignition") return attesting(prepareIgnition);
  if (stage === "close") return attesting(() => Promise.resolve());
  throw wrongCall(USAGE);
}

async function attesting(stage: (settings: Settings) => Promise<void>): Promise<void> {
  const settings = await readSettings();
  await thenClose(settings, () => stage(settings));
}

function printClaims(reply: Reply | undefined): void {
  print(JSON.stringify(reply?.claims ?? null));
}
