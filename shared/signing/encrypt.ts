import {
  CompactEncrypt,
  type CryptoKey,
  compactDecrypt,
  exportJWK,
  generateKeyPair,
  importJWK,
} from "jose";
import { asBytes, type Bytes, toText } from "../bytes.ts";
import { BootsealError } from "../errors.ts";
import { parseData } from "../parse.ts";
import { CIPHER, KEY_AGREEMENT, undecryptable } from "./compact.ts";
import { type PublicKey, pointOf, pointSchema } from "./keyset.ts";

/** A guest's key for one request. Its private half never leaves the process. */
export interface Recipient {
  /** The public key. Send it as the request's `key`, and give it to the verifier as `recipient`. */
  key: PublicKey;
  /**
   * Decrypts a reply. Anyone can encrypt to the key, so the result is untrusted until
   * `verifyInstanceData` accepts it.
   *
   * @param jwe The body of the reply, a compact JWE.
   * @returns The compact JWS inside it.
   * @throws {BootsealError} `malformed-reply`, if it is damaged or is encrypted to another key.
   */
  decrypt(jwe: string): Promise<string>;
}

/**
 * Makes a key pair for one request to `/instance-data`, whose reply is encrypted to it.
 *
 * @returns The public key to send, and a function that decrypts the reply.
 */
export async function createRecipient(): Promise<Recipient> {
  const { publicKey, privateKey } = await generateKeyPair(KEY_AGREEMENT, { crv: "P-256" });
  return {
    key: pointOf((await exportJWK(publicKey)) as PublicKey),
    decrypt: (jwe) =>
      decryptWith(privateKey, jwe)
        .then(toText)
        .catch(() => {
          throw undecryptable();
        }),
  };
}

/** The agent has its own form of this, which the tests hold to the same verdicts. */
export async function decryptWith(privateKey: CryptoKey, jwe: string): Promise<Bytes> {
  const { plaintext, protectedHeader } = await compactDecrypt(jwe, privateKey, {
    keyManagementAlgorithms: [KEY_AGREEMENT],
    contentEncryptionAlgorithms: [CIPHER],
    // A broker never compresses, so nothing that is not yet verified need be inflated.
    maxDecompressedLength: 0,
  });
  parseData(pointSchema, protectedHeader.epk, "malformed-reply", "the sender's key");
  return plaintext as Bytes;
}

export async function encryptTo(recipient: PublicKey, jws: Bytes | string): Promise<string> {
  const key = await importJWK(pointOf(recipient), KEY_AGREEMENT).catch(() => {
    throw new BootsealError("invalid-request", "key is not a P-256 public key");
  });
  return new CompactEncrypt(asBytes(jws))
    .setProtectedHeader({ alg: KEY_AGREEMENT, enc: CIPHER, cty: "JWT" })
    .encrypt(key);
}
