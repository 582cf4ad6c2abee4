import { type Command, Option } from "commander";
import { BootsealError } from "../../../shared/errors.ts";
import type { InstanceView } from "../../../shared/instances/view.ts";
import { limits } from "../../../shared/limits.ts";
import { changeFor, whyNoPatch } from "../../../shared/sources/kubevirt/change.ts";
import { hasLastingRoot } from "../../../shared/sources/kubevirt/machine.ts";
import { parseManifests } from "../../../shared/sources/kubevirt/manifests.ts";
import { type ImportedMachine, importMachine } from "../../../shared/sources/kubevirt/record.ts";
import { readText } from "../../files.ts";
import { api } from "../api-client.ts";
import type { JsonOption } from "../options.ts";
import { printResult, say } from "../output.ts";
import { chosenProvisioner, type ProvisionerOption } from "./provisioner.ts";
import type { RecordOptions } from "./record.ts";

export interface KubeVirtOptions {
  kubevirt?: string[];
}

export function withKubeVirtOption(command: Command): Command {
  return command.addOption(
    new Option(
      "--kubevirt <file...>",
      "start from a KubeVirt VM and its Secrets, and print a patch for the VM",
    ).conflicts(["azureImds", "azureOvf"]),
  );
}

/** Reads the VM that --kubevirt names. `current` is the instance, for an update or a rebuild. */
export async function importKubeVirt(
  id: string,
  options: KubeVirtOptions & RecordOptions & ProvisionerOption,
  current?: InstanceView,
): Promise<ImportedMachine | undefined> {
  if (!options.kubevirt) return undefined;
  const files = await Array.fromAsync(options.kubevirt, async (path) =>
    parseManifests(path, await readText(path, limits.manifestBytes)),
  );
  const { os = current?.selector.os, variant = current?.selector.variant } = options;
  const provisioner = chosenProvisioner(options, { os, variant });
  const imported = importMachine(files.flat(), id, options, provisioner);
  const { origin } = imported.machine;
  // A patched VM has no data of its own, and the record may be the only copy of its user-data.
  if (!imported.hasOwnData) {
    if (!current && (await api().findInstance(id))) {
      throw new BootsealError(
        "conflict",
        `${origin} has no first-boot data of its own, so it would empty the record of ${id}; give the manifest from before the patch, or use instance rebuild, which keeps the record`,
      );
    }
    say(`${origin} has no first-boot data of its own, so it gives no user-data or network data.`);
  }
  const record = current && !imported.hasOwnData ? {} : imported.record;
  const hasSeedUrl = (current ?? options).delivery === "seed-url";
  if (!hasSeedUrl || options.reusableSeed !== undefined || hasLastingRoot(imported.machine))
    return { ...imported, record };
  say("The VM's root disk does not outlast a stop, so its seed URL stays open for every start.");
  return { ...imported, record: { ...record, reusableSeed: true } };
}

/**
 * Prints a JSON patch for `kubectl patch`, and says what the operator must know before applying it.
 */
export function printKubeVirtChange(
  imported: ImportedMachine,
  view: InstanceView,
  options: JsonOption,
): void {
  const reason = whyNoPatch(imported, view);
  if (reason) {
    say(`No patch: ${reason}`);
    printResult(options, view);
    return;
  }
  const { kind, name, namespace } = imported.machine;
  const { patch, notes } = changeFor(imported, view);
  say(...notes);
  printResult(options, { ...view, kubevirt: { kind, name, namespace, patch } }, () => [
    "[",
    ...patch.map(
      (step, index) => `  ${JSON.stringify(step)}${index < patch.length - 1 ? "," : ""}`,
    ),
    "]",
  ]);
}
