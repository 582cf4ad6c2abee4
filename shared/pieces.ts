import { type Bytes, toBytes } from "./bytes.ts";

/** Some bytes, or text that stands for its UTF-8. */
export type Piece = Bytes | string;

/** Bytes that have not been copied into one buffer. */
export interface Pieces {
  pieces: Piece[];
  /** How many bytes they come to. */
  length: number;
}

const encoder = new TextEncoder();

export function measured(pieces: Piece[]): Pieces {
  const lengthOf = (piece: Piece): number =>
    (typeof piece === "string" && !isAscii(piece) ? toBytes(piece) : piece).length;
  return { pieces, length: pieces.reduce((sum, piece) => sum + lengthOf(piece), 0) };
}

export function isWhole(body: Bytes | Pieces): body is Bytes {
  return body instanceof Uint8Array;
}

export function toWhole(body: Bytes | Pieces): Bytes {
  return isWhole(body) ? body : joinInto(new Uint8Array(body.length), body.pieces);
}

/** Copies the pieces to the start of a buffer that has room for them, and returns that part. */
export function joinInto(buffer: Bytes, pieces: Piece[]): Bytes {
  let size = 0;
  for (const piece of pieces) {
    if (typeof piece === "string") {
      size += encoder.encodeInto(piece, buffer.subarray(size)).written;
    } else {
      buffer.set(piece, size);
      size += piece.length;
    }
  }
  return buffer.subarray(0, size);
}

export function isAscii(text: string): boolean {
  return !/[\u0080-\uffff]/.test(text);
}
