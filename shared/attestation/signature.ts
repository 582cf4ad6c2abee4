import type { JWK } from "jose";
import type { Bytes } from "../bytes.ts";

/** What WebCrypto needs both to import a key and to verify with it. */
export interface Algorithm {
  name: string;
  hash: string;
  namedCurve?: string;
  saltLength?: number;
}

/**
 * Whether `key`, which is a SubjectPublicKeyInfo or a JWK, made the signature. A key that does not
 * suit the algorithm made none.
 */
export async function isSignedBy(
  key: Bytes | JWK,
  algorithm: Algorithm,
  { signed, signature }: { signed: Bytes; signature: Bytes },
): Promise<boolean> {
  try {
    const imported = await (key instanceof Uint8Array
      ? crypto.subtle.importKey("spki", key, algorithm, false, ["verify"])
      : crypto.subtle.importKey("jwk", key, algorithm, false, ["verify"]));
    return await crypto.subtle.verify(algorithm, imported, signature, signed);
  } catch {
    return false;
  }
}
