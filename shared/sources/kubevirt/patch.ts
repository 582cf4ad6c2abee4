import {
  cloudInitOf,
  hasNetworkData,
  IGNITION_ANNOTATION,
  keySecretOf,
  type Machine,
} from "./machine.ts";

/** One operation of a JSON patch (RFC 6902). */
export interface PatchStep {
  op: "test" | "remove" | "add";
  path: string;
  value?: unknown;
}

/**
 * An SMBIOS serial number to set. The guest sees the firmware's as the system serial, which is
 * where cloud-init looks for a seed URL. The chassis's carries a token for bootseal-guest.
 */
export interface Serial {
  of: "firmware" | "chassis";
  value: string;
}

const NEW_VOLUME = "bootseal-ignition";

/**
 * Returns the patch that makes a VM boot from Bootseal. Only an Ignition VM has a `stub`, which is
 * put wherever Ignition may look. An image made for KubeVirt reads the cloud-init volume, and waits
 * for ever if there is none. An image made for QEMU reads the annotation. That needs a feature
 * gate, so it is set only where the VM has it already.
 */
export function patchFor(machine: Machine, serial: Serial | undefined, stub?: string): PatchStep[] {
  const annotation = `/metadata/annotations/${IGNITION_ANNOTATION.replace("/", "~1")}`;
  const steps = [
    ...under("/spec", [
      ...(stub ? putOnVolume(machine, stub) : removeVolume(machine)),
      ...removeKeys(machine),
      ...setSerial(machine, serial),
    ]),
    ...(stub && machine.ignitionData ? [add(annotation, stub)] : []),
  ];
  // A VirtualMachineInstance cannot change, so its patch is only ever applied to its manifest.
  if (machine.kind !== "VirtualMachine") return steps;
  return [...requireUnchanged(machine), ...under("/spec/template", steps)];
}

/**
 * The patch removes user-data, and adds whole objects and lists where the manifest had none. On a
 * VM that has changed since it was saved, that would silently undo the change. These tests also
 * refuse a second application, and another VM.
 */
function requireUnchanged({ saved }: Machine): PatchStep[] {
  return Object.entries(saved ?? {}).map(([field, value]) => ({
    op: "test",
    path: `/metadata/${field}`,
    value,
  }));
}

/**
 * The cloud-init volume must go, because cloud-init prefers a disk's id, hostname and keys to a
 * seed URL's. Its disk goes too, because KubeVirt refuses a disk that has no volume.
 */
function removeVolume({ spec: { volumes, domain } }: Machine): PatchStep[] {
  const volume = volumes?.find(cloudInitOf);
  const ofVolume = ({ name }: { name: string }): string | undefined =>
    name === volume?.name ? name : undefined;
  return [
    ...removals("/volumes", volumes, "name", ofVolume),
    ...removals("/domain/devices/disks", domain.devices?.disks, "name", ofVolume),
  ];
}

function putOnVolume(machine: Machine, userData: string): PatchStep[] {
  const volumes = machine.spec.volumes ?? [];
  const index = volumes.findIndex(cloudInitOf);
  const volume = volumes[index];
  const source = volume && cloudInitOf(volume);
  if (!source) return addConfigDrive(machine, userData);
  const kind = volume.cloudInitNoCloud ? "/cloudInitNoCloud" : "/cloudInitConfigDrive";
  const otherForms = (["secretRef", "userDataBase64"] as const).filter((field) => field in source);
  // Ignition reads a NoCloud volume only from 2.24 on, so a config drive takes its place. A volume
  // with network data keeps its kind: Afterburn still reads that data, and each kind of volume has
  // its own format for it.
  const change = hasNetworkData(source)
    ? under(kind, [...otherForms.map((field) => remove(`/${field}`)), add("/userData", userData)])
    : [remove(kind), add("/cloudInitConfigDrive", { userData })];
  return under(`/volumes/${index}`, [{ op: "test", path: "/name", value: volume.name }, ...change]);
}

function addConfigDrive({ spec: { volumes, domain } }: Machine, userData: string): PatchStep[] {
  const volume = { name: NEW_VOLUME, cloudInitConfigDrive: { userData } };
  if (!volumes?.length) return [add("/volumes", [volume])];
  // KubeVirt adds a disk for each volume that has none, after the listed disks. If some volume has
  // none, the new disk is left to KubeVirt too. Otherwise it could come first, and the VM would try
  // to boot from it.
  const disks = new Set(domain.devices?.disks?.map(({ name }) => name));
  const disk = add("/domain/devices/disks/-", { name: NEW_VOLUME, disk: { bus: "virtio" } });
  return [
    add("/volumes/-", volume),
    ...(volumes.every(({ name }) => disks.has(name)) ? [disk] : []),
  ];
}

/**
 * The record has these keys now, and KubeVirt refuses a credential whose kind of volume is gone.
 */
function removeKeys({ spec }: Machine): PatchStep[] {
  const field = "sshPublicKey/source/secret/secretName";
  return removals("/accessCredentials", spec.accessCredentials, field, keySecretOf);
}

function setSerial({ spec: { domain } }: Machine, serial: Serial | undefined): PatchStep[] {
  if (!serial) return [];
  const { of, value } = serial;
  return [
    domain[of] ? add(`/domain/${of}/serial`, value) : add(`/domain/${of}`, { serial: value }),
  ];
}

/**
 * Removes items from the end of the list first, so that the earlier indexes stay right. A test
 * precedes each removal, so that a VM that differs from a hand-written manifest cannot lose the
 * wrong item.
 */
function removals<Item>(
  list: string,
  items: Item[] | null | undefined,
  field: string,
  valueIfRemoved: (item: Item) => string | undefined,
): PatchStep[] {
  return [...(items ?? []).entries()].reverse().flatMap(([index, item]): PatchStep[] => {
    const value = valueIfRemoved(item);
    if (value === undefined) return [];
    return [{ op: "test", path: `${list}/${index}/${field}`, value }, remove(`${list}/${index}`)];
  });
}

function add(path: string, value: unknown): PatchStep {
  return { op: "add", path, value };
}

function remove(path: string): PatchStep {
  return { op: "remove", path };
}

function under(parent: string, steps: PatchStep[]): PatchStep[] {
  return steps.map((step) => ({ ...step, path: parent + step.path }));
}
