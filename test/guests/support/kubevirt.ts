import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { folderOf } from "../../support/catalog.ts";
import type { Files } from "../../support/files.ts";
import { ANNOTATION } from "../../support/kubevirt.ts";
import { run } from "../../support/process.ts";
import { ignitionPath } from "./ignition.ts";
import { requireLoopbackOnly } from "./loopback.ts";

const FIRMWARE_CONFIG = "firmware/qemu_fw_cfg/by_name/opt/com.coreos/config";

/** Where KubeVirt's pkg/cloud-init and its QEMU converter put an instance's inline data. */
function devicesOf({ metadata, spec }): Files {
  const files: Files = {};
  for (const { cloudInitConfigDrive: drive, cloudInitNoCloud: noCloud } of spec.volumes) {
    if (drive) files["dev/disk/by-label/config-2/openstack/latest/user_data"] = drive.userData;
    if (noCloud) files["dev/disk/by-label/cidata/user-data"] = noCloud.userData;
  }
  const annotation = metadata?.annotations?.[ANNOTATION];
  if (annotation?.includes("ignition")) {
    files[`${FIRMWARE_CONFIG}/raw`] = annotation;
    files[`${FIRMWARE_CONFIG}/size`] = String(Buffer.byteLength(annotation));
  }
  return files;
}

/**
 * Runs the fetch stage of Ignition 2.14 as an image made for `platform` would in a
 * VirtualMachineInstance. `config` is the user's config with all that it refers to merged in, or
 * null if Ignition failed.
 */
export async function fetchInInstance(
  instance,
  platform: "kubevirt" | "qemu",
  systemFiles: Files = {},
) {
  await requireLoopbackOnly();
  const binary = await ignitionPath();
  const system = Object.entries(systemFiles).map(([name, content]) => [`system/${name}`, content]);
  const folder = await folderOf({ ...devicesOf(instance), ...Object.fromEntries(system) });
  const script = join(import.meta.dirname, "kubevirt-fetch.sh");
  const { code, stdout, stderr } = await run([script, binary, folder, platform], {
    timeoutMs: 30_000,
  });
  const config = code === 0 ? await readFile(join(folder, "fetched.json"), "utf8") : null;
  return { config, log: stdout + stderr };
}
