import * as z from "zod/mini";
import { type Bytes, digest, toHex } from "../../bytes.ts";
import { binary, nonceBytes, parseEvidence, refuseNonce } from "../evidence.ts";
import { commonFields, type Issuer, refuseAttestation } from "../issuer.ts";
import { SHA_256 } from "../measurement.ts";
import type { Chain } from "../sev-snp/chain.ts";
import { parseReport } from "../sev-snp/report.ts";
import type { Tcb } from "../sev-snp/tcb.ts";
import { chainFields, floorsOf, LAUNCH_MEASUREMENT, rootsSchema } from "../sev-snp/terms.ts";
import { BOOT_MEASUREMENTS, bootFields, measureBoot } from "../tpm/boot.ts";
import { importEk, tpmIdOf } from "../tpm/public-area.ts";
import { verifyQuote } from "../tpm/quote.ts";
import { type Claims, parseClaims, parseHclReport, VM_ID } from "./hcl-report.ts";

const preset = z.literal("azure-snp");
export const azureSnpEntrySchema = z.strictObject({ ...commonFields, preset, roots: rootsSchema });
const evidenceSchema = z.strictObject({
  preset,
  hclReport: binary(8192),
  ...chainFields,
  ...bootFields,
});

export function azureSnpIssuer(entry: z.infer<typeof azureSnpEntrySchema>): Issuer {
  const floors = floorsOf(entry.roots);
  return {
    name: entry.name,
    origin: { field: "preset", value: entry.preset },
    measurementForms: {
      measurement: LAUNCH_MEASUREMENT,
      ak: { ...SHA_256, meaning: "the vTPM's attestation key" },
      ...BOOT_MEASUREMENTS,
    },
    // Any SEV-SNP guest can write claims of this form. Only the launch measurement shows that
    // Microsoft's firmware wrote them.
    mustPin: [["measurement", "image"]],
    measurement: entry.measurement ?? {},
    idFault: (id) =>
      VM_ID.test(id) ? undefined : "this issuer's ids are the VM's unique id, in lower case",
    async verify(credential, nonce, now) {
      const evidence = parseEvidence(evidenceSchema, credential);
      const vm = await verifyHclReport(evidence, floors, now);
      // The vTPM's key outlives a launch, so it does not show that a report and a quote belong
      // together. The report therefore holds the nonce, and the quote holds the report's digest.
      if (vm.userData !== toHex(nonceBytes(nonce)).padEnd(128, "0")) refuseNonce();
      const pcrs = await verifyQuote(evidence, vm.ak, vm.reportDigest, () =>
        refuseAttestation("its quote was made for another report"),
      );
      return {
        id: vm.id,
        measurements: {
          ...(await measureBoot(pcrs, evidence.eventLog)),
          measurement: vm.measurement,
          ak: await tpmIdOf(await importEk(vm.ak, "SHA-256")),
        },
      };
    },
  };
}

/** Returns the claims that a report vouches for, and the measurement of the firmware that wrote them. */
export async function verifyHclReport(
  evidence: Chain & { hclReport: Bytes },
  floors: Map<string, Tcb>,
  now: number,
): Promise<Claims & { measurement: string; reportDigest: Bytes }> {
  const { report: bytes, claims } = parseHclReport(evidence.hclReport);
  const report = parseReport(bytes);
  const { holdsData, verifyReport } = await import("../sev-snp/verify.ts");
  // The HCL alone runs at VMPL 0. The guest's kernel could vouch for any key at its own level.
  await verifyReport(report, evidence, { floors, vmpl: 0 }, now);
  if (!holdsData(report, await digest("SHA-256", claims)))
    refuseAttestation("its claims are not the ones that its report vouches for");
  return {
    ...parseClaims(claims),
    measurement: toHex(report.measurement),
    reportDigest: await digest("SHA-256", bytes),
  };
}
