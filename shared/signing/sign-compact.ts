import { base64url, type CryptoKey } from "jose";
import { asBytes, type Bytes } from "../bytes.ts";
import { joinInto, measured, type Piece } from "../pieces.ts";

const SIGNATURE_BYTES = 64;
// This is a multiple of three, so that the base64 of one block can follow that of another.
const BLOCK_BYTES = 48 * 1024;

// Every signature can share this. Nothing is awaited while it is in use, and WebCrypto takes its
// own copy of the bytes before it returns.
const block = new Uint8Array(BLOCK_BYTES);

/** Returns a compact JWS, signed with ES256: as text if it is short, and otherwise as bytes. */
export function signCompact(key: CryptoKey, header: object, payload: Piece[]): Promise<Piece> {
  const head = `${base64url.encode(JSON.stringify(header))}.`;
  const signedBytes = head.length + encodedLength(measured(payload).length);
  return signedBytes <= BLOCK_BYTES
    ? signShort(key, head, payload)
    : signLong(key, head, payload, signedBytes);
}

/**
 * This makes no buffer. On Node, a buffer for each reply sets off full garbage collections, whose
 * cost grows with the catalog.
 */
async function signShort(key: CryptoKey, head: string, payload: Piece[]): Promise<string> {
  const signed = head + base64url.encode(joinInto(block, payload));
  return signed + (await signatureOf(key, joinInto(block, [signed])));
}

/**
 * This writes straight into one buffer. jose would hold five copies of the payload on the way, and
 * a Worker has little memory.
 */
async function signLong(
  key: CryptoKey,
  head: string,
  payload: Piece[],
  signedBytes: number,
): Promise<Bytes> {
  const jws = new Uint8Array(signedBytes + 1 + encodedLength(SIGNATURE_BYTES));
  let written = 0;
  const write = (text: string): void => {
    written += joinInto(jws.subarray(written), [text]).length;
  };

  write(head);
  for (const bytes of blocksOf(payload.map(asBytes))) write(base64url.encode(bytes));
  write(await signatureOf(key, jws.subarray(0, signedBytes)));
  return jws;
}

/** The end of the JWS, from its last dot. */
async function signatureOf(key: CryptoKey, signed: Bytes): Promise<string> {
  const signature = await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, key, signed);
  return `.${base64url.encode(new Uint8Array(signature))}`;
}

/** Yields the pieces' bytes in full blocks, and then the rest. Each overwrites the one before. */
function* blocksOf(pieces: Bytes[]): Iterable<Bytes> {
  let filled = 0;
  for (const piece of pieces) {
    for (let taken = 0; taken < piece.length; ) {
      const part = piece.subarray(taken, taken + BLOCK_BYTES - filled);
      block.set(part, filled);
      taken += part.length;
      filled = (filled + part.length) % BLOCK_BYTES;
      if (filled === 0) yield block;
    }
  }
  yield block.subarray(0, filled);
}

function encodedLength(bytes: number): number {
  return Math.ceil((4 * bytes) / 3);
}
