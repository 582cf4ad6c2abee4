import * as z from "zod";
import type { Bytes } from "../../bytes.ts";
import { parseData } from "../../parse.ts";
import { base64Bytes, type KubeObject, textBytes } from "./manifests.ts";

const secretRef = z.object({ name: z.string() }).nullish();

// Unknown fields are refused, since a misspelt one would silently lose the tenant's data.
const cloudInitSource = z.strictObject({
  secretRef,
  userData: textBytes.nullish(),
  userDataBase64: base64Bytes.nullish(),
  networkDataSecretRef: secretRef,
  networkData: textBytes.nullish(),
  networkDataBase64: base64Bytes.nullish(),
});

const labelled = z.object({ volumeLabel: z.string().nullish() }).nullish();
const present = z.object({}).nullish();

const volume = z.object({
  name: z.string(),
  cloudInitNoCloud: cloudInitSource.nullish(),
  cloudInitConfigDrive: cloudInitSource.nullish(),
  secret: labelled,
  configMap: labelled,
  containerDisk: present,
  ephemeral: present,
  persistentVolumeClaim: present,
  dataVolume: present,
  hostDisk: present,
});

const disk = z.object({ name: z.string(), bootOrder: z.number().nullish(), cdrom: present });

const credential = z.object({
  source: z.object({ secret: z.object({ secretName: z.string() }) }),
  propagationMethod: z.partialRecord(
    z.enum(["noCloud", "configDrive", "qemuGuestAgent"]),
    z.object({}),
  ),
});
const accessCredential = z.strictObject({
  sshPublicKey: credential.nullish(),
  userPassword: credential.nullish(),
});

const smbiosTable = z.object({ serial: z.string().nullish() });
const kernelBoot = z.object({ kernelArgs: z.string().nullish() }).nullish();

const instanceSpec = z.object({
  architecture: z.string().nullish(),
  hostname: z.string().nullish(),
  accessCredentials: z.array(accessCredential).nullish(),
  volumes: z.array(volume).nullish(),
  domain: z.object({
    firmware: smbiosTable.extend({ kernelBoot }).nullish(),
    chassis: smbiosTable.nullish(),
    devices: z.object({ disks: z.array(disk).nullish() }).nullish(),
  }),
});

/** KubeVirt passes this annotation's value to the guest as QEMU's firmware config. */
export const IGNITION_ANNOTATION = "kubevirt.io/ignitiondata";

const annotations = z.object({ [IGNITION_ANNOTATION]: textBytes.nullish() }).nullish();
const instance = z.object({ metadata: z.object({ annotations }).nullish(), spec: instanceSpec });
const virtualMachine = z.object({ spec: z.object({ template: instance }) });

export type CloudInitSource = z.output<typeof cloudInitSource>;
type Volume = z.output<typeof volume>;
type AccessCredential = z.output<typeof accessCredential>;

/** The part of KubeVirt's v1 API that bears on first boot. */
export interface Machine extends KubeObject {
  spec: z.output<typeof instanceSpec>;
  /** The value of the Ignition annotation, unless it is empty. */
  ignitionData: Bytes | undefined;
}

export function parseMachine(manifest: KubeObject): Machine {
  const { kind, body, origin } = manifest;

  const { metadata, spec } =
    kind === "VirtualMachineInstance"
      ? parseData(instance, body, "invalid-file", origin)
      : parseData(virtualMachine, body, "invalid-file", origin).spec.template;
  const annotation = metadata?.annotations?.[IGNITION_ANNOTATION];
  const ignitionData = annotation?.length ? annotation : undefined;
  return { ...manifest, spec, ignitionData };
}

/**
 * Whether what the guest writes to its root disk is still there after the VM has stopped. The root
 * is taken to be the first disk in boot order that can hold an image. A CD-ROM is passed over, since
 * it is most often an installer for the disk after it.
 */
export function hasLastingRoot({ spec }: Machine): boolean {
  const volumes = new Map(spec.volumes?.map((it) => [it.name, it]));
  const listed = spec.domain.devices?.disks ?? [];
  const names = new Set(listed.map(({ name }) => name));
  // KubeVirt adds a disk, after the listed ones, for each volume that has none.
  const added = [...volumes.keys()].filter((name) => !names.has(name));
  const root = listed
    .filter(({ cdrom }) => !cdrom)
    .toSorted((a, b) => (a.bootOrder ?? Number.MAX_VALUE) - (b.bootOrder ?? Number.MAX_VALUE))
    .map(({ name }) => name)
    .concat(added)
    .flatMap((name) => volumes.get(name) ?? [])
    .find((it) => isLasting(it) || it.containerDisk || it.ephemeral);
  return root !== undefined && isLasting(root);
}

function isLasting({ persistentVolumeClaim, dataVolume, hostDisk }: Volume): boolean {
  return Boolean(persistentVolumeClaim ?? dataVolume ?? hostDisk);
}

export function cloudInitOf({
  cloudInitNoCloud,
  cloudInitConfigDrive,
}: Volume): CloudInitSource | undefined {
  return cloudInitNoCloud ?? cloudInitConfigDrive ?? undefined;
}

export function hasNetworkData(source: CloudInitSource): boolean {
  return Boolean(
    source.networkDataSecretRef || source.networkData?.length || source.networkDataBase64?.length,
  );
}

/** Whether a Secret or a ConfigMap is attached under a label that cloud-init looks for. */
export function isHandMadeSeed({ secret, configMap }: Volume): boolean {
  return /^(?:cidata|config-2)$/i.test((secret ?? configMap)?.volumeLabel ?? "");
}

/** The Secret whose keys KubeVirt would put on the cloud-init disk. */
export function keySecretOf({ sshPublicKey }: AccessCredential): string | undefined {
  const { noCloud, configDrive } = sshPublicKey?.propagationMethod ?? {};
  return (noCloud ?? configDrive) && sshPublicKey?.source.secret.secretName;
}

export function agentSecretOf({
  sshPublicKey,
  userPassword,
}: AccessCredential): string | undefined {
  const { propagationMethod, source } = sshPublicKey ?? userPassword ?? {};
  return propagationMethod?.qemuGuestAgent && source?.secret.secretName;
}
