// jose and WebCrypto copy a message several times before they can tell that it is forged, which a
// small VM cannot afford for a reply at the size limit. So this file checks signatures and decrypts
// without copying the message.

import { createDecipheriv, createECDH, createVerify, type ECDH, hash } from "node:crypto";
import { base64url } from "jose";
import * as z from "zod/mini";
import { type Bytes, toText } from "../../shared/bytes.ts";
import { parseJson } from "../../shared/parse.ts";
import {
  CIPHER,
  KEY_AGREEMENT,
  splitCompact,
  undecryptable,
} from "../../shared/signing/compact.ts";
import { type PublicKey, pointOf, pointSchema } from "../../shared/signing/keyset.ts";
import { spend } from "./v8.ts";

const { encode, decode } = base64url;

/** This is a multiple of four, so that each piece can be decoded as base64 by itself. */
const PIECE_BYTES = 32 * 1024;
const UNCOMPRESSED_POINT = Buffer.of(4);
const IV_BYTES = 12;
const SPACES = [0x09, 0x0a, 0x0c, 0x0d, 0x20];

const absent = z.optional(z.never());
/** This refuses what jose does, which includes a sender's key with any private member or any use. */
const headerSchema = z.object({
  alg: z.literal(KEY_AGREEMENT),
  enc: z.literal(CIPHER),
  crit: absent,
  zip: absent,
  apu: z.optional(z.string()),
  apv: z.optional(z.string()),
  epk: z.extend(pointSchema, {
    key_ops: z.optional(z.array(z.never())),
    d: absent,
    k: absent,
    p: absent,
    q: absent,
    dp: absent,
    dq: absent,
    qi: absent,
    oth: absent,
    priv: absent,
  }),
});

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
 * the plain text, and returns a view of that. Only a recorded reply needs `privateKey`.
 */
export function createInPlaceRecipient(privateKey?: string): {
  key: PublicKey;
  decrypt(jwe: Bytes): Bytes;
} {
  const own = createECDH("prime256v1");
  if (privateKey === undefined) own.generateKeys();
  else own.setPrivateKey(Buffer.from(privateKey, "base64url"));
  const point = own.getPublicKey();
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
  const text = toText(decodePart(parts[0] ?? new Uint8Array(0)));
  const header = parseJson(headerSchema, text, "malformed-reply", "the header");
  return decryptInPlace(parts, contentKey(own, header));
}

/** Decrypts the five parts of a JWE with its content key, whatever algorithms its header names. */
export function decryptInPlace([header, , iv, spaced, tag]: Bytes[], key: Buffer): Bytes {
  if (!header || !iv || !spaced || !tag) throw new Error("not a compact JWE");
  const nonce = decodePart(iv);
  if (nonce.length !== IV_BYTES) throw new Error("the IV has the wrong length");
  const decipher = createDecipheriv("aes-256-gcm", key, nonce, { authTagLength: 16 });
  decipher.setAAD(header).setAuthTag(decodePart(tag));
  const content = dropSpaces(spaced);
  let size = 0;
  for (let start = 0; start < content.length; start += PIECE_BYTES) {
    if (size !== (start / 4) * 3) throw new Error("the ciphertext has padding inside it");
    const plain = decipher.update(decodePart(content.subarray(start, start + PIECE_BYTES)));
    content.set(plain, size);
    size += plain.length;
    spend(plain);
  }
  decipher.final();
  return content.subarray(0, size);
}

/** Reading the bytes as UTF-8 would hide a byte order mark, which is not base64. */
function decodePart(part: Bytes): Uint8Array {
  return decode(Buffer.from(part).toString("latin1"));
}

/** jose skips white space in base64. Here it must go first, or a piece could end inside a group. */
function dropSpaces(text: Bytes): Bytes {
  if (!SPACES.some((space) => text.includes(space))) return text;
  let size = 0;
  for (const byte of text) if (!SPACES.includes(byte)) text[size++] = byte;
  return text.subarray(0, size);
}

/** Derives the key by ECDH-ES, as in section 4.6.2 of RFC 7518: one round of the Concat KDF. */
function contentKey(own: ECDH, { epk, apu, apv }: z.infer<typeof headerSchema>): Buffer {
  const [partyU, partyV] = [decode(apu ?? ""), decode(apv ?? "")];
  if (apu !== undefined && apv !== undefined && encode(partyU) === encode(partyV))
    throw new Error("the two parties have one name");
  const point = Buffer.concat([UNCOMPRESSED_POINT, decode(epk.x), decode(epk.y)]);
  const uint32 = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const sized = (bytes: Uint8Array): Buffer => Buffer.concat([uint32(bytes.length), bytes]);
  const context = [sized(Buffer.from(CIPHER)), sized(partyU), sized(partyV), uint32(256)];
  return hash("sha256", Buffer.concat([uint32(1), own.computeSecret(point), ...context]), "buffer");
}
