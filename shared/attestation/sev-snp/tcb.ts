// The TCB, or trusted computing base, is the version of each part of the processor's firmware.
import * as z from "zod/mini";
import type { Bytes } from "../../bytes.ts";
import { sameBytes } from "../evidence.ts";
import type { ParsedCertificate } from "./certificate.ts";
import type { Report } from "./report.ts";

const range = "must be a whole number from 0 to 255";
const version = z.int(range).check(z.gte(0, range), z.lte(255, range));
export const tcbSchema = z.strictObject(
  { bootloader: version, tee: version, snp: version, microcode: version, fmc: z.optional(version) },
  "must give the lowest bootloader, tee, snp and microcode versions to accept",
);

export type Tcb = z.infer<typeof tcbSchema>;
type Part = keyof Tcb;

/** The extension in which a certificate gives each part's version. */
const EXTENSIONS: Record<Part, string> = {
  bootloader: "1.3.6.1.4.1.3704.1.3.1",
  tee: "1.3.6.1.4.1.3704.1.3.2",
  snp: "1.3.6.1.4.1.3704.1.3.3",
  microcode: "1.3.6.1.4.1.3704.1.3.8",
  fmc: "1.3.6.1.4.1.3704.1.3.9",
};

/** Where a report has each part. Turin added the part `fmc`, and moved the others. */
const BEFORE_TURIN = { bootloader: 0, tee: 1, snp: 6, microcode: 7 };
const SINCE_TURIN = { fmc: 0, bootloader: 1, tee: 2, snp: 3, microcode: 7 };

/** Says how a report's TCB differs from its certificate's, or falls below `floor`. */
export function tcbFault(report: Report, vek: ParsedCertificate, floor: Tcb): string | undefined {
  const layout = vek.extensions.has(EXTENSIONS.fmc) ? SINCE_TURIN : BEFORE_TURIN;
  for (const [part, offset] of Object.entries(layout) as [Part, number][]) {
    const reported = report.reportedTcb[offset] as number;
    // Broken firmware could report any version, but it holds only the key for its own.
    const certified = vek.extensions.get(EXTENSIONS[part]);
    if (!certified || !sameBytes(certified, derInteger(reported)))
      return `its ${part} version is not the one in its certificate`;
    const least = floor[part];
    if (least === undefined) return `its processor has an ${part} version, which minTcb lacks`;
    // An update of the firmware does not undo what older firmware let a host do to a running VM.
    const lowest = Math.min(reported, report.launchTcb[offset] as number);
    if (lowest < least) return `its ${part} version is ${lowest}, which is below minTcb`;
  }
  return undefined;
}

function derInteger(byte: number): Bytes {
  return byte < 0x80 ? Uint8Array.of(2, 1, byte) : Uint8Array.of(2, 2, 0, byte);
}
