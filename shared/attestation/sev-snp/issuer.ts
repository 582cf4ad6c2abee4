import * as z from "zod/mini";
import { toHex } from "../../bytes.ts";
import { binary, digestIdFault, nonceBytes, parseEvidence, refuseNonce } from "../evidence.ts";
import { commonFields, type Issuer } from "../issuer.ts";
import { parseReport, REPORT_BYTES } from "./report.ts";
import { chainFields, floorsOf, LAUNCH_MEASUREMENT, rootsSchema } from "./terms.ts";

const preset = z.literal("sev-snp");
export const sevSnpEntrySchema = z.strictObject({
  ...commonFields,
  preset,
  roots: rootsSchema,
  vmpl: z.optional(z.literal([0, 1, 2, 3], "must be 0, 1, 2 or 3")),
});
const evidenceSchema = z.strictObject({ preset, report: binary(REPORT_BYTES), ...chainFields });

export function sevSnpIssuer(entry: z.infer<typeof sevSnpEntrySchema>): Issuer {
  const terms = { floors: floorsOf(entry.roots), vmpl: entry.vmpl ?? 0 };
  return {
    name: entry.name,
    origin: { field: "preset", value: entry.preset },
    measurementForms: { measurement: LAUNCH_MEASUREMENT },
    mustPin: [["measurement"]],
    measurement: entry.measurement ?? {},
    idFault: (id) =>
      /^0{64}$/.test(id)
        ? "every VM with no HOST_DATA has this id; give the VM its own"
        : digestIdFault(id, "the VM's HOST_DATA"),
    async verify(credential, nonce, now) {
      const evidence = parseEvidence(evidenceSchema, credential);
      const report = parseReport(evidence.report);
      // The X.509 library is loaded on first use, so that a cold start does not pay for it.
      const { holdsData, verifyReport } = await import("./verify.ts");
      await verifyReport(report, evidence, terms, now);
      if (!holdsData(report, nonceBytes(nonce))) refuseNonce();
      return {
        id: toHex(report.hostData),
        measurements: { measurement: toHex(report.measurement) },
      };
    },
  };
}
