// jose and WebCrypto copy a message several times before they can tell that it is forged, which a
// small VM cannot afford for a reply at the size limit. So this file checks signatures and decrypts
// without copying the message.

import { createDecipheriv, createECDH, createVerify, type ECDH, hash } from "node:crypto";
import { base64url } from "jose";
import * as z from "zod/mini";
import { type Bytes, toText } from "../../shared/bytes.ts";
import { parseJson } from "../../shared/parse.ts";
import { CIPHER, splitCompact, undecryptable } from "../../shared/signing/compact.ts";
import { type PublicKey, pointOf, publicKeySchema } from "../../shared/signing/keyset.ts";
import { spend } from "./spent-chunks.ts";

const { encode, decode } = base64url;

/** This is a multiple of four, so that each piece can be decoded as base64 by itself. */
const PIECE_BYTES = 32 * 1024;
const UNCOMPRESSED_POINT = Buffer.of(4);

const headerSchema = z.object({ epk: publicKeySchema });

/** Whether `key` made the ES256 signature of a compact JWS. */
export function hasSignatureOf(jws: Bytes, key: PublicKey): boolean {
  const dot = jws.lastIndexOf(0x2e);
  return createVerify("sha256")
    .update(jws.subarray(0, dot))
    .verify(
      { key: { ...pointOf(key) }, format: "jwk", dsaEncoding: "ieee-p1363" },
      decode(jws.subarray(dot + 1)),
    );
}

/**
 * Makes the key that one reply is encrypted to. `decrypt` overwrites the JWE that it is given with
 * the plain text, and returns a view of that.
 */
export function createInPlaceRecipient(): { key: PublicKey; decrypt(jwe: Bytes): Bytes } {
  const own = createECDH("prime256v1");
  const point = own.generateKeys();
  return {
    key: {
      kty: "EC",
      crv: "P-256",
      x: encode(point.subarray(1, 33)),
      y: encode(point.subarray(33)),
    },
    decrypt(jwe) {
      try {
        return decrypt(splitCompact(jwe, 5) ?? [], own);
      } catch {
        throw undecryptable();
      }
    },
  };
}

function decrypt(parts: Bytes[], own: ECDH): Bytes {
  if (parts[1]?.length !== 0) throw new Error("direct key agreement has no encrypted key");
  const header = toText(decode(parts[0] ?? new Uint8Array(0)));
  const sender = parseJson(headerSchema, header, "malformed-reply", "the header").epk;
  return decryptInPlace(parts, contentKey(own, sender));
}

/**
 * Decrypts the five parts of a JWE with its content key. The header's algorithms are not read: a JWE
 * that was made with any others fails its tag.
 */
export function decryptInPlace([header, , iv, content, tag]: Bytes[], key: Buffer): Bytes {
  if (!header || !iv || !content || !tag) throw new Error("not a compact JWE");
  const decipher = createDecipheriv("aes-256-gcm", key, decode(iv), { authTagLength: 16 });
  decipher.setAAD(header).setAuthTag(decode(tag));
  let size = 0;
  for (let start = 0; start < content.length; start += PIECE_BYTES) {
    const plain = decipher.update(decode(content.subarray(start, start + PIECE_BYTES)));
    content.set(plain, size);
    size += plain.length;
    spend(plain);
  }
  decipher.final();
  return content.subarray(0, size);
}

/**
 * Derives the key by ECDH-ES, as in section 4.6.2 of RFC 7518: one round of the Concat KDF, with no
 * party information.
 */
function contentKey(own: ECDH, { x, y }: PublicKey): Buffer {
  const point = Buffer.concat([UNCOMPRESSED_POINT, decode(x), decode(y)]);
  const uint32 = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const context = [uint32(CIPHER.length), Buffer.from(CIPHER), uint32(0), uint32(0), uint32(256)];
  return hash("sha256", Buffer.concat([uint32(1), own.computeSecret(point), ...context]), "buffer");
}
