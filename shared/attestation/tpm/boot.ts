import { type Bytes, toHex } from "../../bytes.ts";
import { limits } from "../../limits.ts";
import { binary, malformed, sameBytes } from "../evidence.ts";
import { refuseAttestation } from "../issuer.ts";
import { type MeasurementForm, type Measurements, SHA_256 } from "../measurement.ts";
import { digestsIn, replay } from "./event-log.ts";
import { PCR_BYTES, PCR_COUNT } from "./quote.ts";

/** The firmware measures each EFI program that it loads into this PCR. */
const PROGRAMS_PCR = 4;
/** Any process with the TPM can reset some of the PCRs from 16 up, so they prove nothing. */
const LASTING_PCRS = 16;

/** The digests of the separator, which is four bytes of 0x00 or of 0xff. */
const SEPARATORS = [
  "df3f619804a92fdb4057192dc43dd748ea778adc52bc498ce80524c014b81119",
  "ad95131bc0b799c0b1af477fb14fcf26a6a9f76079e48bf090acb7e8367bfd0e",
];
/** The digests of what firmware itself adds to PCR 4 as it tries each boot option. */
const FIRMWARE_EVENTS = new Set([
  // "Calling EFI Application from Boot Option"
  "3d6772b4f84ed47595d72a2c4c5ffd15f5bb72c7507fe26f2aaee2c69d5633ba",
  // "Returning from EFI Application from Boot Option"
  "7044f06303e54fa96c3fcd1a0f11047c03d209074470b1fd60460c9f007e28a6",
  ...SEPARATORS,
]);
const UNUSED = "0".repeat(64);
/** What a PCR holds if the firmware put nothing in it but one of the separators. */
const SEPARATOR_ALONE = [
  "3d458cfe55cc03ea1f443f1562beec8df51c75e14a9fcf9a7234a13f198e7969",
  "e21b703ee69c77476bccb43ec0336a9a1b2914b378944f7b00a10214ca8fea93",
];

/** What a TPM can prove about a boot. Each default shuts a way around the pinned image. */
export const BOOT_MEASUREMENTS: Record<string, MeasurementForm> = {
  image: { ...SHA_256, meaning: "the EFI programs that were loaded" },
  ...Object.fromEntries(Array.from({ length: LASTING_PCRS }, (_, at) => [`pcr${at}`, SHA_256])),
  pcr2: { ...SHA_256, meaning: "EFI drivers and option ROMs", default: SEPARATOR_ALONE },
  // No other value may be pinned, since `image` does not cover the command line that GRUB gives.
  pcr8: {
    pattern: /^0{64}$/,
    description: "64 zeros",
    meaning: "an earlier attestation in this boot, or GRUB",
    default: UNUSED,
  },
  pcr11: { ...SHA_256, meaning: "the image's sections, and the phase of the boot" },
  pcr12: { ...SHA_256, meaning: "additions to the kernel's command line", default: UNUSED },
  pcr13: { ...SHA_256, meaning: "extensions to the initramfs", default: UNUSED },
};

/** The fields of evidence that describe a boot. */
export const bootFields = {
  quote: binary(1024),
  signature: binary(1024),
  pcrs: binary(PCR_COUNT * PCR_BYTES),
  eventLog: binary(limits.eventLogBytes),
};

/** Names the measurements of a boot, given PCRs from a verified quote. */
export async function measureBoot(pcrs: Map<number, Bytes>, log: Bytes): Promise<Measurements> {
  const digests = digestsIn(log, PROGRAMS_PCR);
  const quoted = pcrs.get(PROGRAMS_PCR) ?? refuseAttestation("its quote leaves out PCR 4");
  // A log has no length and no last event, so one that was cut between events looks like any other
  // that lacks some.
  if (!sameBytes(await replay(digests), quoted))
    malformed("the event log", "does not lead to the quoted PCR 4, so it is cut short or altered");
  // The firmware's own events vary with the boot devices, so those before the first program are
  // left out. Later ones count: they show that a program gave up, and that the firmware started
  // another, such as the image's own kernel with a different command line.
  const first = digests.findIndex((it) => !FIRMWARE_EVENTS.has(toHex(it)));
  if (first < 0) refuseAttestation("its event log shows no EFI program");
  // Firmware logs the separator as it starts on the boot options. It runs SysPrep programs before
  // that, and logs nothing between them, so there the image and its kernel could be two programs.
  if (!digests.slice(0, first).some((it) => SEPARATORS.includes(toHex(it))))
    refuseAttestation("its event log shows a program that ran before the boot options");
  return {
    ...Object.fromEntries([...pcrs].map(([index, value]) => [`pcr${index}`, toHex(value)])),
    image: await imageOf(digests.slice(first)),
  };
}

/** The measurement `image` is what PCR 4 would hold if it had only these programs' digests. */
export async function imageOf(programs: Bytes[]): Promise<string> {
  return toHex(await replay(programs));
}
