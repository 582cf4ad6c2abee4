import { cloudInitOf, keySecretOf, type Machine } from "./machine.ts";

/** RFC 6902. */
export interface PatchStep {
  op: "test" | "remove" | "add";
  path: string;
  value?: unknown;
}

/** KubeVirt shows the firmware's serial to the guest as the system's, which is where NoCloud looks. */
export interface Serial {
  of: "firmware" | "chassis";
  value: string;
}

/**
 * The change that has a VM boot from Bootseal. Its cloud-init volume must go, as cloud-init prefers a disk's id,
 * hostname and keys to a seed URL's. KubeVirt would then refuse the disk and the credentials that need the volume.
 */
export function bootPatch({ spec, specPath }: Machine, serial: Serial | undefined): PatchStep[] {
  const { volumes, accessCredentials, domain } = spec;
  const names = new Set(volumes?.filter(cloudInitOf).map(({ name }) => name));
  const ofVolume = ({ name }: { name: string }): string | undefined => (names.has(name) ? name : undefined);
  const steps: PatchStep[] = [
    ...removals("/volumes", volumes, "name", ofVolume),
    ...removals("/domain/devices/disks", domain.devices?.disks, "name", ofVolume),
    ...removals(
      "/accessCredentials",
      accessCredentials,
      "sshPublicKey/source/secret/secretName",
      keySecretOf,
    ),
  ];
  if (serial) {
    const { of, value } = serial;
    steps.push(
      domain[of]
        ? { op: "add", path: `/domain/${of}/serial`, value }
        : { op: "add", path: `/domain/${of}`, value: { serial: value } },
    );
  }
  return steps.map((step) => ({ ...step, path: specPath + step.path }));
}

/** Last first, so that positions hold. Each is tested, so that a VM edited since cannot lose another disk. */
function removals<Item>(
  list: string,
  items: Item[] | null | undefined,
  field: string,
  valueIfRemoved: (item: Item) => string | undefined,
): PatchStep[] {
  return [...(items ?? []).entries()].reverse().flatMap(([index, item]): PatchStep[] => {
    const value = valueIfRemoved(item);
    if (value === undefined) return [];
    return [
      { op: "test", path: `${list}/${index}/${field}`, value },
      { op: "remove", path: `${list}/${index}` },
    ];
  });
}
