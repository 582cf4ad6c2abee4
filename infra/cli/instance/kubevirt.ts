import { type Command, Option } from "commander";
import type { InstanceView } from "../../../functions/routes/api/instance-view.ts";
import { BootsealError, hasCode } from "../../../shared/errors.ts";
import { apiPath, callApi } from "../api-client.ts";
import {
  agentSecretOf,
  cloudInitOf,
  isHandMadeSeed,
  type Machine,
  parseMachine,
} from "../kubevirt/machine.ts";
import { chooseMachine, readManifests } from "../kubevirt/manifests.ts";
import { bootPatch, type Serial } from "../kubevirt/patch.ts";
import { kubeVirtRecord } from "../kubevirt/record.ts";
import type { JsonOption } from "../options.ts";
import { printResult, say } from "../output.ts";
import { type ImportedRecord, type RecordOptions, smbiosSerial } from "./record.ts";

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

export async function importKubeVirt(
  id: string,
  options: KubeVirtOptions & RecordOptions,
): Promise<{ machine: Machine; record: ImportedRecord } | undefined> {
  if (!options.kubevirt) return undefined;
  const manifests = await readManifests(options.kubevirt);
  const machine = parseMachine(chooseMachine(manifests, id));
  const record = kubeVirtRecord(machine, manifests, options);
  if (!machine.spec.volumes?.some(cloudInitOf)) {
    // Once patched, a VM has none, and the record may be the only copy of its user-data.
    if (await isRegistered(id)) {
      throw new BootsealError(
        "conflict",
        `${machine.origin} has no cloud-init volume, so it would empty the record of ${id}; give the manifest from before the patch, or leave out --kubevirt`,
      );
    }
    say(`${machine.origin} has no cloud-init volume, so it gives no user-data or network data.`);
  }
  return { machine, record };
}

async function isRegistered(id: string): Promise<boolean> {
  try {
    await callApi(apiPath`/v1/instances/${id}`);
    return true;
  } catch (error) {
    if (hasCode(error, "unknown-instance")) return false;
    throw error;
  }
}

/** Prints a JSON patch for `kubectl patch`, and says what the operator must know before applying it. */
export function printKubeVirtChange(machine: Machine, view: InstanceView, options: JsonOption): void {
  const serial = serialOf(view);
  // Without its serial the patch would leave the VM with no data at all.
  if (!serial && view.delivery !== "attested") {
    say(
      "No patch: the instance keeps its token, so an earlier patch still holds. For a new one, delete it first.",
    );
    printResult(options, view, () => []);
    return;
  }
  const { kind, name, namespace } = machine;
  const patch = bootPatch(machine, serial);
  say(...notesOn(machine, view, serial), howToApply(machine));
  printResult(options, { ...view, kubevirt: { kind, name, namespace, patch } }, () => [
    "[",
    ...patch.map((step, index) => `  ${JSON.stringify(step)}${index < patch.length - 1 ? "," : ""}`),
    "]",
  ]);
}

function serialOf({ seedUrl, token }: InstanceView): Serial | undefined {
  if (seedUrl) return { of: "firmware", value: smbiosSerial(seedUrl) };
  return token ? { of: "chassis", value: token } : undefined;
}

function notesOn(
  { spec }: Machine,
  { id, networkConfig }: InstanceView,
  serial: Serial | undefined,
): string[] {
  const agentSecrets = (spec.accessCredentials ?? []).flatMap((it) => agentSecretOf(it) ?? []);
  const otherSeed = spec.volumes?.find(isHandMadeSeed);
  const notes = [
    otherSeed &&
      `Warning: the volume ${otherSeed.name} is a seed disk too, and was not read. Remove it, or it will win.`,
    agentSecrets.length > 0 &&
      `Left alone: qemuGuestAgent propagation, which KubeVirt still does itself, of ${agentSecrets.join(", ")}.`,
    networkConfig &&
      "Warning: the VM must reach the broker by DHCP before it can get its network data, and stock cloud-init " +
        `fetches that only from 24.3 on. If it cannot, do not apply the patch: use bootseal seed-disk ${id}.`,
    serial && spec.domain[serial.of]?.serial && `The patch replaces the VM's ${serial.of} serial.`,
    serial?.of === "chassis" &&
      "The image must have bootseal-guest, installed with --token-smbios chassis_serial.",
    serial?.of === "firmware" &&
      spec.architecture === "s390x" &&
      "Warning: an s390x guest has no SMBIOS, so it will not see the serial.",
  ];
  return notes.filter((note) => typeof note === "string" && note !== "") as string[];
}

function howToApply({ kind, name, namespace }: Machine): string {
  const patch = "--type json --patch-file FILE";
  return kind === "VirtualMachine"
    ? `Save the patch, run kubectl patch vm ${name}${namespace ? ` -n ${namespace}` : ""} ${patch}, and start or restart the VM.`
    : `A VirtualMachineInstance cannot change. Create it anew from kubectl patch --local -f MANIFEST ${patch} -o yaml.`;
}
