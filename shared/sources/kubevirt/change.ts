import type { InstanceView } from "../../instances/view.ts";
import { IGNITION } from "../../provisioners/by-os.ts";
import { smbiosSerial } from "../../provisioners/cloud-init/smbios-serial.ts";
import { ignitionStub } from "./ignition-stub.ts";
import {
  agentSecretOf,
  hasNetworkData,
  IGNITION_ANNOTATION,
  isHandMadeSeed,
  type Machine,
} from "./machine.ts";
import { type PatchStep, patchFor, type Serial } from "./patch.ts";
import type { ImportedMachine } from "./record.ts";

/** A line for the operator, or a false value where the line does not apply. */
type Note = string | false | null | undefined;

/** Returns the reason why the VM must not be patched, if a patch would leave it with no data. */
export function whyNoPatch(
  { machine, provisioner }: ImportedMachine,
  { token, delivery }: InstanceView,
): string | undefined {
  if (!provisioner.fetchesSeed)
    return `${provisioner.name} cannot fetch from the broker, so the VM must keep its disk. If the image has cloud-init, add --replace and --provisioner cloud-init.`;
  const needsSerial = delivery === "token" || (delivery === "seed-url" && provisioner !== IGNITION);
  if (needsSerial && machine.spec.architecture === "s390x")
    return "an s390x guest has no SMBIOS and would not see the serial, so the VM must keep its disk or use a seed disk.";
  if (!token && delivery !== "attested")
    return "the instance keeps its token, so an earlier patch still holds. For a new one, use instance rebuild.";
  return undefined;
}

/** The patch that makes a VM boot from Bootseal, and what the operator must know to apply it. */
export function changeFor(
  { machine, provisioner }: ImportedMachine,
  view: InstanceView,
): { patch: PatchStep[]; notes: string[] } {
  const { seedUrl, token } = view;
  const isIgnition = provisioner === IGNITION;
  let serial: Serial | undefined;
  if (seedUrl && !isIgnition) serial = { of: "firmware", value: smbiosSerial(seedUrl) };
  if (!seedUrl && token) serial = { of: "chassis", value: token };
  const notes = [
    ...(isIgnition ? ignitionNotes(machine, view) : cloudInitNotes(view)),
    ...commonNotes(machine, serial),
    howToApply(machine),
  ];
  return {
    patch: patchFor(machine, serial, isIgnition ? ignitionStub(seedUrl) : undefined),
    notes: notes.flatMap((note) => note || []),
  };
}

function commonNotes({ kind, saved, spec }: Machine, serial: Serial | undefined): Note[] {
  const agentSecrets = (spec.accessCredentials ?? []).flatMap((it) => agentSecretOf(it) ?? []);
  const otherSeed = spec.volumes?.find(isHandMadeSeed);
  return [
    kind === "VirtualMachine" &&
      !saved &&
      "The manifest was not saved from a cluster, so the patch may undo what a live VM has beyond it, such as its firmware UUID. For a VM that exists, give what kubectl get prints.",
    otherSeed &&
      `Warning: the volume ${otherSeed.name} is a seed disk too, and was not read. Remove it, or it may win.`,
    agentSecrets.length > 0 &&
      `Left alone: qemuGuestAgent propagation, which KubeVirt still does itself, of ${agentSecrets.join(", ")}.`,
    serial && spec.domain[serial.of]?.serial && `The patch replaces the VM's ${serial.of} serial.`,
    serial?.of === "chassis" &&
      "The image must have bootseal-guest, installed with --token-smbios chassis_serial.",
  ];
}

function cloudInitNotes({ id, networkConfig }: InstanceView): Note[] {
  return [
    networkConfig &&
      "Warning: the VM must reach the broker by DHCP before it can get its network data, and stock cloud-init " +
        `fetches that only from 24.3 on. If it cannot, do not apply the patch: use bootseal seed-disk ${id}.`,
  ];
}

function ignitionNotes({ spec, ignitionData }: Machine, { delivery }: InstanceView): Note[] {
  const isStock = delivery === "seed-url";
  const keepsNoCloud = spec.volumes?.some(
    (it) => it.cloudInitNoCloud && hasNetworkData(it.cloudInitNoCloud),
  );
  return [
    "The patch is for Ignition, which runs only at a disk's first boot.",
    !isStock && "Without bootseal-guest in its initramfs, the patched VM stops its boot.",
    isStock &&
      !ignitionData &&
      `The image must be one that reads a cloud-init volume. One made for QEMU reads only the annotation ${IGNITION_ANNOTATION}.`,
    isStock &&
      keepsNoCloud &&
      "The volume stays NoCloud for its network data, which needs Ignition 2.24 or later.",
    /\.config\.url=/.test(spec.domain.firmware?.kernelBoot?.kernelArgs ?? "") &&
      "Warning: the VM's kernelArgs name an Ignition config, which was not read. Remove it, or the VM will not get the seed.",
  ];
}

function howToApply({ kind, name, namespace }: Machine): string {
  const patch = "--type json --patch-file FILE";
  return kind === "VirtualMachine"
    ? `Save the patch, run kubectl patch vm ${name}${namespace ? ` -n ${namespace}` : ""} ${patch}, and start or restart the VM.`
    : `A VirtualMachineInstance cannot change. Create it anew from kubectl patch --local -f MANIFEST ${patch} -o yaml, where MANIFEST holds nothing else.`;
}
