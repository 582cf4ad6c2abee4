import type { JWK } from "jose";
import { type Bytes, concat, digest } from "../../bytes.ts";
import { malformed, refuseNonce, sameBytes } from "../evidence.ts";
import { refuseAttestation } from "../issuer.ts";
import { Reader } from "../reader.ts";
import { type Algorithm, isSignedBy } from "../signature.ts";
import { ALG, readInteger } from "./public-area.ts";

const GENERATED_BY_TPM = 0xff544347;
const ATTEST_QUOTE = 0x8018;
const CLOCK_AND_FIRMWARE_BYTES = 17 + 8;
export const PCR_COUNT = 24;
export const PCR_BYTES = 32;

/** A quote is a TPM's signed statement of its PCRs, the registers in which it records the boot. */
export interface Quote {
  /** A TPMS_ATTEST. */
  quote: Bytes;
  /** A TPMT_SIGNATURE. */
  signature: Bytes;
  /** The values of the quoted PCRs, joined in rising order. */
  pcrs: Bytes;
}

/** Checks that `ak` signed a quote with this nonce, and returns the quoted PCRs by their index. */
export async function verifyQuote(
  { quote, signature, pcrs }: Quote,
  ak: JWK,
  nonce: Bytes,
  refuseOtherNonce: () => never = refuseNonce,
): Promise<Map<number, Bytes>> {
  const { extraData, indexes, pcrDigest } = parseQuote(quote);
  if (pcrs.length !== indexes.length * PCR_BYTES)
    malformed("the list of PCRs", "does not have one value for each PCR in the quote");
  const statement = { signed: quote, signature: parseSignature(signature, ak) };
  if (!(await isSignedBy(ak, algorithmOf(ak), statement)))
    refuseAttestation("its quote is not signed by its attestation key");
  if (!sameBytes(extraData, nonce)) refuseOtherNonce();
  if (!sameBytes(await digest("SHA-256", pcrs), pcrDigest))
    refuseAttestation("its PCR values are not the ones that were quoted");
  return new Map(
    indexes.map((index, at) => [index, pcrs.subarray(at * PCR_BYTES, (at + 1) * PCR_BYTES)]),
  );
}

function parseQuote(quote: Bytes): { extraData: Bytes; indexes: number[]; pcrDigest: Bytes } {
  const reader = new Reader(quote, "the quote", "big-endian");
  // A restricted key signs a caller's data too, but never data that starts with this number.
  if (reader.u32() !== GENERATED_BY_TPM || reader.u16() !== ATTEST_QUOTE)
    reader.fail("is not a TPM's quote");
  reader.sized(); // qualifiedSigner
  const extraData = reader.sized();
  reader.take(CLOCK_AND_FIRMWARE_BYTES);
  // With several selections, the guest could choose the order of the values, or a weaker bank.
  if (reader.u32() !== 1 || reader.u16() !== ALG.sha256)
    reader.fail("must cover the SHA-256 bank, and no other");
  const bitmap = reader.take(reader.u8());
  const indexes = Array.from({ length: bitmap.length * 8 }, (_, index) => index).filter(
    (index) => ((bitmap[index >> 3] ?? 0) >> (index & 7)) & 1,
  );
  const pcrDigest = reader.sized();
  reader.end();
  return { extraData, indexes, pcrDigest };
}

function parseSignature(signature: Bytes, ak: JWK): Bytes {
  const reader = new Reader(signature, "the quote's signature", "big-endian");
  const isRsa = ak.kty === "RSA";
  if (reader.u16() !== (isRsa ? ALG.rsassa : ALG.ecdsa) || reader.u16() !== ALG.sha256)
    reader.fail(`must be ${isRsa ? "RSASSA" : "ECDSA"} with SHA-256`);
  const half = ak.crv === "P-384" ? 48 : 32;
  const value = isRsa
    ? reader.sized()
    : concat([readInteger(reader, half), readInteger(reader, half)]);
  reader.end();
  return value;
}

function algorithmOf({ kty, crv }: JWK): Algorithm {
  return kty === "RSA"
    ? { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }
    : { name: "ECDSA", hash: "SHA-256", namedCurve: `${crv}` };
}
