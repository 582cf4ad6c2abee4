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
  if (isWhole(body)) return body;
  const whole = new Uint8Array(body.length);
  let size = 0;
  for (const piece of body.pieces) {
    if (typeof piece === "string") {
      size += encoder.encodeInto(piece, whole.subarray(size)).written;
    } else {
      whole.set(piece, size);
      size += piece.length;
    }
  }
  return whole;
}

export function isAscii(text: string): boolean {
  return !/[\u0080-\uffff]/.test(text);
}
