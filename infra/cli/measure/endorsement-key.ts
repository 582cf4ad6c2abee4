import { createPublicKey, type KeyObject, X509Certificate } from "node:crypto";
import type { JWK } from "jose";
import { CURVES, parsePublicArea, RSA_BITS } from "../../../shared/attestation/tpm/public-area.ts";
import type { Bytes } from "../../../shared/bytes.ts";
import { BootsealError } from "../../../shared/errors.ts";

/** Reads a TPM's public key from a file in any of the forms that tools write. */
export function keyIn(bytes: Bytes, file: string): JWK {
  const buffer = Buffer.from(bytes);
  const refuse = (reason: string): never => {
    throw new BootsealError("invalid-file", `${file} ${reason}`);
  };
  // tpm2_readpublic writes a TPM2B_PUBLIC, which starts with the length of the rest.
  if (bytes.length > 2 && buffer.readUInt16BE() === bytes.length - 2)
    return parsePublicArea(bytes, file).key;
  // Whoever holds the private half of a registered key needs no TPM to get the instance's data.
  if (buffer.includes("PRIVATE KEY-----"))
    refuse("holds a private key, and an EK's is never in a file");
  const certificate = unlessThrown(() => new X509Certificate(buffer));
  if (certificate?.ca) refuse("holds a CA's certificate; give the EK's own");
  const key: KeyObject =
    unlessThrown(() => certificate?.publicKey) ??
    unlessThrown(() => createPublicKey({ key: buffer, format: "der", type: "spki" })) ??
    unlessThrown(() => createPublicKey(buffer)) ??
    refuse("must hold an EK's certificate or public key, as PEM, DER or a TPM2B_PUBLIC");
  const jwk = unlessThrown(() => key.export({ format: "jwk" }) as JWK);
  return jwk && canAttest(jwk) ? jwk : refuse("holds a kind of key that cannot attest");
}

function canAttest({ n = "", e, crv }: JWK): boolean {
  const isUsualRsa = e === "AQAB" && RSA_BITS.includes(8 * Buffer.byteLength(n, "base64url"));
  return isUsualRsa || Object.values(CURVES).some((curve) => curve.crv === crv);
}

function unlessThrown<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
