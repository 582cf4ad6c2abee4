// Evidence is what hardware says about a machine, as the guest gathered it: a JSON object whose
// fields hold binary structures in base64.
import { base64url } from "jose";
import * as z from "zod/mini";
import { fromBase64, isBase64 } from "../base64.ts";
import type { Bytes } from "../bytes.ts";
import { BootsealError } from "../errors.ts";
import { formatBytes } from "../limits.ts";
import { parseJson } from "../parse.ts";
import { refuseAttestation } from "./issuer.ts";
import { SHA_256 } from "./measurement.ts";

/** A field of evidence, which decodes to at most `limit` bytes. */
export function binary(limit: number) {
  return z.pipe(
    z
      .string("must be base64")
      .check(
        z.maxLength(4 * Math.ceil(limit / 3), `passes the limit of ${formatBytes(limit)}`),
        z.refine(isBase64, "must be base64"),
      ),
    z.transform(fromBase64),
  );
}

export function parseEvidence<T>(schema: z.ZodMiniType<T>, credential: string): T {
  return parseJson(schema, credential, "invalid-request", "the evidence");
}

export function malformed(what: string, reason: string): never {
  throw new BootsealError("invalid-request", `${what} ${reason}`);
}

/** Hardware takes the attestation nonce as its 32 bytes, and not as text. */
export function nonceBytes(nonce: string): Bytes {
  return base64url.decode(nonce) as Bytes;
}

export function refuseNonce(): never {
  refuseAttestation("its nonce does not commit to this broker, this request's nonce and its key");
}

export function sameBytes(one: Uint8Array, other: Uint8Array): boolean {
  return one.length === other.length && one.every((byte, index) => byte === other[index]);
}

/** Says why `id` is not a SHA-256 digest as evidence spells it. */
export function digestIdFault(id: string, meaning: string): string | undefined {
  if (SHA_256.pattern.test(id)) return undefined;
  return `this issuer's ids are ${meaning}, as 64 hex digits in lower case`;
}
