// The structures in this folder are those of the TPM 2.0 Library specification, part 2.
import { base64url, type JWK } from "jose";
import { type Bytes, concat, sha256Hex } from "../../bytes.ts";
import { malformed } from "../evidence.ts";
import { Reader } from "../reader.ts";

/** TPM_ALG_ID */
export const ALG = {
  rsa: 0x01,
  aes: 0x06,
  sha256: 0x0b,
  sha384: 0x0c,
  null: 0x10,
  rsassa: 0x14,
  ecdsa: 0x18,
  ecc: 0x23,
  cfb: 0x43,
} as const;

/** TPMA_OBJECT */
export const ATTRIBUTE = {
  fixedTPM: 1 << 1,
  fixedParent: 1 << 4,
  sensitiveDataOrigin: 1 << 5,
  restricted: 1 << 16,
  decrypt: 1 << 17,
  sign: 1 << 18,
} as const;

export interface Hash {
  name: string;
  bytes: number;
}

const HASHES: Record<number, Hash> = {
  [ALG.sha256]: { name: "SHA-256", bytes: 32 },
  [ALG.sha384]: { name: "SHA-384", bytes: 48 },
};
export const RSA_BITS = [2048, 3072, 4096];
export const CURVES: Record<number, { crv: string; bytes: number }> = {
  3: { crv: "P-256", bytes: 32 },
  4: { crv: "P-384", bytes: 48 },
};

/** The public half of a key in a TPM, with the terms on which the TPM uses it. */
export interface PublicArea {
  /** The TPMT_PUBLIC that the other fields were read from. */
  bytes: Bytes;
  nameHash: Hash;
  attributes: number;
  /** The size of the AES key with which this key protects secrets, or 0 if it protects none. */
  aesBits: number;
  key: JWK;
}

/** Reads a TPM2B_PUBLIC. */
export function parsePublicArea(sized: Bytes, what: string): PublicArea {
  const outer = new Reader(sized, what, "big-endian");
  const bytes = outer.sized();
  outer.end();
  const reader = new Reader(bytes, what, "big-endian");
  const type = reader.u16();
  if (type !== ALG.rsa && type !== ALG.ecc) reader.fail("is neither an RSA nor an ECC key");
  const nameHash = HASHES[reader.u16()] ?? reader.fail("must be named by SHA-256 or SHA-384");
  const attributes = reader.u32();
  reader.sized(); // authPolicy
  const aesBits = readAesBits(reader);
  const scheme = reader.u16();
  if (scheme === ALG.rsassa || scheme === ALG.ecdsa) reader.u16();
  else if (scheme !== ALG.null) reader.fail("has a scheme other than RSASSA and ECDSA");
  const key = type === ALG.rsa ? readRsaKey(reader) : readEccKey(reader);
  reader.end();
  return { bytes, nameHash, attributes, aesBits, key };
}

function readAesBits(reader: Reader): number {
  const cipher = reader.u16();
  if (cipher === ALG.null) return 0;
  const bits = reader.u16();
  if (cipher !== ALG.aes || reader.u16() !== ALG.cfb || (bits !== 128 && bits !== 256))
    reader.fail("has a cipher other than AES-128 and AES-256 in CFB mode");
  return bits;
}

function readRsaKey(reader: Reader): JWK {
  const [bits, exponent, modulus] = [reader.u16(), reader.u32(), reader.sized()];
  const isWhole = modulus.length * 8 === bits && (modulus[0] ?? 0) >= 0x80;
  if (!RSA_BITS.includes(bits) || !isWhole)
    reader.fail("must have a modulus of 2048, 3072 or 4096 bits");
  // Node would import an even modulus, and then fail to encrypt with it.
  if ((modulus.at(-1) ?? 0) % 2 === 0) reader.fail("has an even modulus");
  // A TPM writes the usual exponent as 0.
  if (exponent !== 0 && exponent !== 65537) reader.fail("must have the exponent 65537");
  return { kty: "RSA", n: base64url.encode(modulus), e: "AQAB" };
}

function readEccKey(reader: Reader): JWK {
  const { crv, bytes } = CURVES[reader.u16()] ?? reader.fail("must be on P-256 or P-384");
  if (reader.u16() !== ALG.null) reader.fail("must name no key derivation function");
  const [x, y] = [readInteger(reader, bytes), readInteger(reader, bytes)];
  return { kty: "EC", crv, x: base64url.encode(x), y: base64url.encode(y) };
}

/** Reads a coordinate or half a signature, from which a TPM may drop leading zeros. */
export function readInteger(reader: Reader, length: number): Bytes {
  const digits = reader.sized();
  if (digits.length > length) reader.fail("has a number that is too long for its curve");
  return concat([new Uint8Array(length - digits.length), digits]);
}

/** A key's name is a digest of its whole public area, so it covers the attributes too. */
export async function nameOf({ bytes, nameHash }: PublicArea): Promise<Bytes> {
  const digest = await crypto.subtle.digest(nameHash.name, bytes);
  return concat([bytes.subarray(2, 4), new Uint8Array(digest)]);
}

export type WebKey = Awaited<ReturnType<typeof crypto.subtle.importKey>>;

/** Imports an endorsement key (EK), which only ever has secrets encrypted to it. */
export function importEk(key: JWK, hash: string): Promise<WebKey> {
  const imported =
    key.kty === "RSA"
      ? crypto.subtle.importKey("jwk", key, { name: "RSA-OAEP", hash }, true, ["encrypt"])
      : crypto.subtle.importKey("jwk", key, { name: "ECDH", namedCurve: `${key.crv}` }, true, []);
  return imported.catch(() => malformed("the EK", "is not a valid public key"));
}

/**
 * A TPM's id is the SHA-256 of its EK as a SubjectPublicKeyInfo, so that the EK's certificate gives
 * the same id as the TPM does.
 */
export async function tpmIdOf(ek: WebKey): Promise<string> {
  return sha256Hex(new Uint8Array(await crypto.subtle.exportKey("spki", ek)));
}
