import { base64url, type CryptoKey } from "jose";
import type { Bytes } from "../bytes.ts";

const SIGNATURE_BYTES = 64;
// This is a multiple of three, so that the base64 of one block can follow that of another.
const BLOCK_BYTES = 48 * 1024;

const encoder = new TextEncoder();
// Nothing is awaited while this is in use, so every signature can share it.
const block = new Uint8Array(BLOCK_BYTES);

/**
 * Writes a compact JWS, signed with ES256, straight into one buffer. jose would hold five copies of
 * the payload on the way, and a Worker has little memory.
 */
export async function signCompact(
  key: CryptoKey,
  header: object,
  payload: Bytes[],
): Promise<Bytes> {
  const head = `${base64url.encode(JSON.stringify(header))}.`;
  const payloadBytes = payload.reduce((sum, piece) => sum + piece.length, 0);
  const signedBytes = head.length + encodedLength(payloadBytes);
  const jws = new Uint8Array(signedBytes + 1 + encodedLength(SIGNATURE_BYTES));
  let written = 0;
  const write = (text: string): void => {
    written += encoder.encodeInto(text, jws.subarray(written)).written;
  };

  write(head);
  for (const bytes of blocksOf(payload)) write(base64url.encode(bytes));
  const algorithm = { name: "ECDSA", hash: "SHA-256" };
  const signature = await crypto.subtle.sign(algorithm, key, jws.subarray(0, signedBytes));
  write(`.${base64url.encode(new Uint8Array(signature))}`);
  return jws;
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
