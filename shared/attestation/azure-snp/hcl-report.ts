// The HCL is Microsoft's firmware inside a confidential VM. It runs above the guest's kernel, and
// provides the vTPM. Its report wraps the processor's, and adds claims about the VM.
import type { JWK } from "jose";
import * as z from "zod/mini";
import type { Bytes } from "../../bytes.ts";
import { parseJson } from "../../parse.ts";
import { malformed } from "../evidence.ts";
import { Reader } from "../reader.ts";
import { REPORT_BYTES } from "../sev-snp/report.ts";

const HCLA = 0x414c4348;
const HEADER_BYTES = 32;
const [SEV_SNP, SHA_256] = [2, 1];
export const VM_ID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;

const claimsSchema = z.object({
  keys: z.array(
    z.object({ kid: z.string(), n: z.optional(z.string()), e: z.optional(z.string()) }),
  ),
  "vm-configuration": z.object({ vmUniqueId: z.string() }),
  "user-data": z.optional(z.string()),
});

/** Returns the processor's report, and the JSON claims whose SHA-256 is that report's data. */
export function parseHclReport(bytes: Bytes): { report: Bytes; claims: Bytes } {
  const reader = new Reader(bytes, "the HCL report", "little-endian");
  if (reader.u32() !== HCLA) reader.fail("does not start with HCLA");
  const report = reader.at(HEADER_BYTES).take(REPORT_BYTES);
  reader.take(8); // The size and version of what follows.
  if (reader.u32() !== SEV_SNP || reader.u32() !== SHA_256)
    reader.fail("is not for SEV-SNP with SHA-256");
  // The rest of the vTPM's index is padding.
  return { report, claims: reader.take(reader.u32()) };
}

export interface Claims {
  id: string;
  /** The attestation key of the VM's vTPM. */
  ak: JWK;
  /** The 64 bytes that the guest asked to have in the report, in lower-case hex. */
  userData: string | undefined;
}

export function parseClaims(claims: Bytes): Claims {
  const json = new TextDecoder().decode(claims);
  const parsed = parseJson(claimsSchema, json, "invalid-request", "the HCL report's JSON");
  const id = parsed["vm-configuration"].vmUniqueId.toLowerCase();
  const { n, e } = parsed.keys.find(({ kid }) => kid === "HCLAkPub") ?? {};
  if (!VM_ID.test(id) || !n || !e) malformed("the HCL report", "lacks the VM's id or its AK");
  return { id, ak: { kty: "RSA", n, e }, userData: parsed["user-data"]?.toLowerCase() };
}
