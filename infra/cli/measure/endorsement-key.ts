import { createPublicKey, type KeyObject, X509Certificate } from "node:crypto";
import type { JWK } from "jose";
import { parsePublicArea } from "../../../shared/attestation/tpm/public-area.ts";
import type { Bytes } from "../../../shared/bytes.ts";
import { BootsealError } from "../../../shared/errors.ts";

/** Reads a TPM's public key from a file in any of the forms that tools write. */
export function keyIn(bytes: Bytes, file: string): JWK {
  const buffer = Buffer.from(bytes);
  // tpm2_readpublic writes a TPM2B_PUBLIC, which starts with the length of the rest.
  if (bytes.length > 2 && buffer.readUInt16BE() === bytes.length - 2)
    return parsePublicArea(bytes, file).key;
  const forms: (() => KeyObject)[] = [
    () => new X509Certificate(buffer).publicKey,
    () => createPublicKey({ key: buffer, format: "der", type: "spki" }),
    () => createPublicKey(buffer),
  ];
  for (const read of forms) {
    try {
      return read().export({ format: "jwk" }) as JWK;
    } catch {
      // The file may be in the next form.
    }
  }
  throw new BootsealError(
    "invalid-file",
    `${file} must hold an EK's certificate or public key, as PEM, DER or a TPM2B_PUBLIC`,
  );
}
