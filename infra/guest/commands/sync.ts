import { failed } from "../../../shared/errors.ts";
import { readSettings } from "../settings.ts";
import { sync } from "../sync/sync.ts";
import { parseArguments } from "./arguments.ts";

const USAGE = `Usage: bootseal-guest sync

Brings this machine's SSH keys and admin password in line with its record, once.
Run it as root. An image that was made with install-guest --sync-every does so on a timer.`;

export async function runSync(args: string[]): Promise<void> {
  if (!parseArguments(args, {}, USAGE)) return;
  const settings = await readSettings();
  if (settings.syncEvery === undefined)
    throw failed("this image does not sync; install-guest --sync-every turns that on");
  await sync(settings);
}
