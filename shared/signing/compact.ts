import type { Bytes } from "../bytes.ts";
import { BootsealError } from "../errors.ts";

export const KEY_AGREEMENT = "ECDH-ES";
export const CIPHER = "A256GCM";

const DOT = 0x2e;
/** This is far above the size of the largest header, which holds a keyset. */
const SHORT_PART_BYTES = 256 * 1024;

/**
 * Splits a compact JWS (3 parts) or JWE (5 parts) without copying it, or returns nothing if it has
 * another form. Only the payload or ciphertext may be long, so that the other parts are cheap to
 * decode before they are verified.
 */
export function splitCompact(token: Bytes, count: 3 | 5): Bytes[] | undefined {
  const parts: Bytes[] = [];
  for (let start = 0; start <= token.length && parts.length <= count; ) {
    const dot = token.indexOf(DOT, start);
    const end = dot < 0 ? token.length : dot;
    parts.push(token.subarray(start, end));
    start = end + 1;
  }
  const fits = parts.every((part, index) => index === count - 2 || part.length <= SHORT_PART_BYTES);
  return parts.length === count && fits ? parts : undefined;
}

export function undecryptable(): BootsealError {
  return new BootsealError(
    "malformed-reply",
    "the reply is damaged, or is not encrypted to this request's key",
  );
}
