import type { Query } from "../../shared/selector/selector.ts";
import type { Voucher } from "../../shared/signing/verify.ts";
import type { Reply } from "./reply.ts";

export const STATUS_FILE = "status.json";

/** What a reply was and who vouched for it, with none of its content. */
export interface Receipt extends Voucher {
  issuer: string;
  instance: string | null;
  selector: Query;
  revision: string;
  layers: string[];
}

/** What a boot leaves for `status`. */
export interface BootRecord {
  provisioner: "cloud-init" | "ignition";
  receipt?: Receipt | undefined;
  /** Why the latest fetch failed. */
  problem?: string | undefined;
}

export function receiptOf({ claims, voucher }: Reply): Receipt {
  const { iss: issuer, sub, selector, revision, layers } = claims;
  return { issuer, instance: sub ?? null, selector, revision, layers, ...voucher };
}

export function describeReceipt({ revision, kid, keysetVersion }: Receipt): string {
  return `Verified revision ${revision.slice(0, 12)}, signed by key ${kid} of keyset ${keysetVersion}.`;
}
