// A unified kernel image (UKI) is one EFI program that holds systemd's stub, a kernel, an initramfs
// and a command line.
import { malformed } from "../../../shared/attestation/evidence.ts";
import { imageOf } from "../../../shared/attestation/tpm/boot.ts";
import { replay } from "../../../shared/attestation/tpm/event-log.ts";
import { type Bytes, digest, toHex } from "../../../shared/bytes.ts";
import { type EfiProgram, parseEfiProgram } from "./efi-program.ts";

/** Older stubs do not measure their sections. */
const OLDEST_STUB = 252;
/**
 * Newer stubs add any initramfs that the firmware or a loader offers, and do not measure it. The
 * kernel measures the result into PCR 9, but that holds a secret of each machine's, so it has no pin.
 */
const NEWEST_STUB = 260;
/** The sections that the stub measures into PCR 11, in order, and the version that began to. */
const MEASURED_SINCE = {
  ".linux": 252,
  ".osrel": 252,
  ".cmdline": 252,
  ".initrd": 252,
  ".ucode": 256,
  ".splash": 252,
  ".dtb": 252,
  ".uname": 254,
  ".sbat": 254,
  ".pcrpkey": 252,
};
/** With one of these sections, what the stub measures depends on the machine or on a choice. */
const CHOSEN_AT_BOOT = [".profile", ".dtbauto", ".hwids", ".efifw"];
/** systemd extends PCR 11 with each of these words as the boot goes on. */
const PHASES = ["enter-initrd", "leave-initrd", "sysinit", "ready"];

export interface Uki {
  pins: { image: string[]; pcr11?: string[] };
  commandLine: string;
}

/** `loaders` are the programs that run before the UKI, in order. */
export async function measureUki(
  uki: EfiProgram,
  loaders: EfiProgram[],
  what: string,
): Promise<Uki> {
  // The first profile's sections replace the shared ones. Booting any other profile changes PCR 12.
  const [, secondProfile] = uki.sectionNames.flatMap((name, at) => (name === ".profile" ? at : []));
  const section = (name: string): Bytes | undefined => uki.section(name, secondProfile);
  // A TextDecoder would drop a byte order mark, which the kernel takes as part of an argument.
  const text = (name: string): string => Buffer.from(section(name) ?? []).toString();
  const linux = section(".linux");
  const stub = Number(/systemd-stub (\d+)/.exec(text(".sdmagic"))?.[1]);
  if (!linux || !(stub >= OLDEST_STUB))
    malformed(what, `is not a unified kernel image with systemd-stub ${OLDEST_STUB} or later`);
  if (stub > NEWEST_STUB) {
    malformed(
      what,
      `has systemd-stub ${stub}, which accepts an initramfs that no pin covers; build it with a stub from ${OLDEST_STUB} to ${NEWEST_STUB}`,
    );
  }
  // The kernel would then take an initramfs from the firmware, which changes none of these pins.
  if (!section(".initrd")) malformed(what, "has no initramfs of its own");

  const programs = [...loaders, uki].map((it) => it.digest);
  const kernel = parseEfiProgram(linux, `the kernel in ${what}`).digest;
  // The firmware measures the kernel too if the stub asks it to load it. That depends on the
  // stub's version and on Secure Boot, and the image's own digest covers the kernel either way.
  const image = [await imageOf([...programs, kernel]), await imageOf(programs)];
  const isFixed = !uki.sectionNames.some((name) => CHOSEN_AT_BOOT.includes(name));
  return {
    pins: { image, ...(isFixed && { pcr11: await predictPcr11(uki, stub) }) },
    commandLine: text(".cmdline").replace(/\0.*/s, ""),
  };
}

/** Returns PCR 11 as the stub leaves it, and then after each phase. */
async function predictPcr11(uki: EfiProgram, stub: number): Promise<string[]> {
  const digests: Bytes[] = [];
  for (const [name, since] of Object.entries(MEASURED_SINCE)) {
    const content = stub >= since && uki.section(name);
    if (content)
      digests.push(await digest("SHA-256", `${name}\0`), await digest("SHA-256", content));
  }
  const values = [toHex(await replay(digests))];
  for (const phase of PHASES) {
    digests.push(await digest("SHA-256", phase));
    values.push(toHex(await replay(digests)));
  }
  return values;
}
