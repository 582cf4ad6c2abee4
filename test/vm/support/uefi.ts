import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { cacheEntry } from "../../guests/support/cache.ts";

export const OVMF_CODE = "/usr/share/OVMF/OVMF_CODE_4M.fd";
export const OVMF_VARIABLES = "/usr/share/OVMF/OVMF_VARS_4M.fd";
/** The first variable follows the headers of the firmware volume and of the store. */
const FIRST_VARIABLE_AT = 0x64;
/** This is 8cf2644b-4b0b-428f-9387-6d876050dc67, in the order in which EFI stores it. */
const SYSTEMD_GUID = "4b64f28c0b4b8f4293876d876050dc67";

/** The command that builds a unified kernel image with Debian 13's stub. */
export async function ukifyCommand(): Promise<string[]> {
  const ukify = join(await cacheEntry("systemd-ukify-trixie"), "usr/bin/ukify");
  const stubs = join(await cacheEntry("systemd-boot-efi-trixie"), "usr/lib/systemd/boot/efi");
  return ["/usr/bin/python3", ukify, "--stub", join(stubs, "linuxx64.efi.stub")];
}

/** Returns OVMF's variable store as it would be after a guest's root had set SystemdOptions. */
export async function variablesWithSystemdOptions(options: string): Promise<Buffer> {
  const [name, value] = ["SystemdOptions", options].map((it) => Buffer.from(`${it}\0`, "utf16le"));
  // The header marks the variable as added, lasting, and visible both at boot and at run time.
  const header = Buffer.concat([Buffer.from("aa553f0007000000", "hex")], 60);
  header.writeUInt32LE(name.length, 36);
  header.writeUInt32LE(value.length, 40);
  header.write(SYSTEMD_GUID, 44, "hex");
  const store = await readFile(OVMF_VARIABLES);
  store.set(Buffer.concat([header, name, value]), FIRST_VARIABLE_AT);
  return store;
}
