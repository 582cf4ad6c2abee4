import { join } from "node:path";
import { failed } from "../../../shared/errors.ts";
import { fileEntry, ignitionConfig } from "../../../shared/provisioners/ignition/config.ts";
import { reportConfigs } from "../../../shared/provisioners/ignition/report.ts";
import { readText, toJsonFile, writeAtomically } from "../../files.ts";
import { NO_AFTERBURN_KEYS } from "../ignition-config.ts";
import { type BootRecord, describeReceipt, receiptOf, STATUS_FILE } from "../receipt.ts";
import { fetchReply, type Reply, userDataOf } from "../reply.ts";
import { REPORTER_FILE, type Reporter, reporterOf } from "../reporter.ts";
import type { Settings } from "../settings.ts";
import { readUuid } from "../smbios.ts";
import { machineState } from "../state.ts";
import { MANAGED_FILE, managedUnderIgnition } from "../sync/managed.ts";
import { withHostLabels } from "./host-labels.ts";

const SYSTEM_FOLDER = "/usr/lib/ignition";
const USER_CONFIG = "user.ign";
const STATUS_CONFIG = "base.d/50-bootseal-status.ign";
// The initramfs has an os-release of its own, so the dracut module copies the real one here.
const OS_RELEASE = "/usr/lib/bootseal/os-release";

export async function prepareIgnition(settings: Settings): Promise<void> {
  refuseConfigArguments(await readText("/proc/cmdline"));
  const reply = await fetchReply(await withHostLabels(settings), { osRelease: OS_RELEASE });
  const reporter = reporterOf(reply, settings, await readUuid());
  for (const [name, content] of ignitionFiles(reply, reporter))
    await writeAtomically(join(SYSTEM_FOLDER, name), content);
  console.error(`bootseal-guest: ${describeReceipt(receiptOf(reply))}`);
}

/**
 * Refuses kernel arguments such as ignition.config.url. Ignition would use that config in place of
 * the verified user.ign, and no hash covers it. Flatcar has its own names for these arguments.
 */
export function refuseConfigArguments(commandLine: string): void {
  const [, name] =
    /(?<![\w.-])((?:ignition|flatcar|coreos)\.config\.[\w.-]*)/.exec(commandLine) ?? [];
  if (name) throw failed(`the kernel argument ${name} would bypass verification; remove it`);
}

/** Returns the files that the dracut module requires as proof that the agent finished. */
export function resultFiles(mode: Settings["mode"]): string[] {
  const names = mode === "datasource" ? [USER_CONFIG, STATUS_CONFIG] : [STATUS_CONFIG];
  return names.map((name) => join(SYSTEM_FOLDER, name));
}

/**
 * Returns Ignition's files in the order in which to write them. They go in base.d, because in
 * base.platform.d Ignition skips a config that it cannot read.
 */
export function ignitionFiles(reply: Reply, reporter?: Reporter): Map<string, string | Uint8Array> {
  const platform = reply.claims.ignition;
  const reporting = reporter?.token
    ? [...reportConfigs(platform, "agent"), { config: stateConfig(REPORTER_FILE, 0o600, reporter) }]
    : [];
  // Ignition merges the configs in the order of their file names.
  const files = new Map<string, string | Uint8Array>();
  for (const { config } of [...reporting, ...platform])
    files.set(`base.d/50-bootseal-${String(files.size).padStart(7, "0")}.ign`, config);
  if (reply.claims.sub !== undefined) {
    files.set("base.d/40-bootseal-afterburn.ign", NO_AFTERBURN_KEYS);
    // Without a config in user.ign, Ignition would go on to ask the host for one.
    const userData = userDataOf(reply);
    files.set(USER_CONFIG, userData.length > 0 ? userData : ignitionConfig({}));
  }
  const managed = reporter?.settings.syncEvery ? managedUnderIgnition(reply) : undefined;
  if (managed) files.set("base.d/40-bootseal-sync.ign", stateConfig(MANAGED_FILE, 0o600, managed));
  const record: BootRecord = { provisioner: "ignition", receipt: receiptOf(reply) };
  // The status config comes last, so that it exists only when all the others do.
  return files.set(STATUS_CONFIG, stateConfig(STATUS_FILE, 0o644, record));
}

/** The initramfs is discarded, so this config has Ignition write a file of state to the real root. */
function stateConfig(name: string, mode: number, value: unknown): string {
  const file = fileEntry(join(machineState.folder, name), mode, toJsonFile(value));
  return ignitionConfig({ storage: { files: [file] } });
}
