import * as z from "zod/mini";
import type { Reply } from "./reply.ts";

export const STATUS_FILE = "status.json";

export const voucherSchema = z.object({
  root: z.string(),
  kid: z.string(),
  keysetVersion: z.int(),
  keysetExpires: z.int(),
});

const receiptSchema = z.extend(voucherSchema, {
  issuer: z.string(),
  instance: z.nullable(z.string()),
  selector: z.record(z.string(), z.string()),
  revision: z.string(),
  layers: z.array(z.string()),
});

export const bootRecordSchema = z.object({
  provisioner: z.enum(["cloud-init", "ignition"]),
  receipt: z.optional(receiptSchema),
  /** Why the latest fetch failed. */
  problem: z.optional(z.string()),
});

/** A summary of a verified reply, and of the keys that signed it, with none of its content. */
type Receipt = z.infer<typeof receiptSchema>;
/** What a boot stores for `bootseal-guest status` to show. */
export type BootRecord = z.infer<typeof bootRecordSchema>;

export function receiptOf({ claims, voucher }: Reply): Receipt {
  const { iss: issuer, sub, selector, revision, layers } = claims;
  return { issuer, instance: sub ?? null, selector, revision, layers, ...voucher };
}

export function describeReceipt({ revision, kid, keysetVersion }: Receipt): string {
  return `Verified revision ${revision.slice(0, 12)}, signed by key ${kid} of keyset ${keysetVersion}.`;
}
