import { isPlaceholder, type Piece, piecesOf } from "./placeholders.ts";

const HEADER = /^data:(?:[\w.+-]+\/[\w.+-]+)?(?:;[^\s,]*)?,/;
// Butane percent-encodes a placeholder along with the rest of a file, and a person does not.
const ENCODED_TOKEN = /(?:\$|%24){1,2}(?:\{|%7B){2}(?:(?:[\w ./-]|%2[0F])*(?:\}|%7D){2})?/gi;

export function isPlainDataUrl(text: string): boolean {
  return HEADER.exec(text)?.[0].endsWith(";base64,") === false;
}

export function piecesOfDataUrl(url: string): Piece[] {
  return piecesOf(url.replace(ENCODED_TOKEN, decodeURIComponent)).map((piece) =>
    isPlaceholder(piece) ? piece : piece.replace(/[{ }]/g, encodeURIComponent),
  );
}

/** Decodes the ASCII in a piece of a plain data URL. No other character matters to a shell. */
export function decodedPiece(piece: string): string {
  return piece.replace(HEADER, "").replace(/%[0-7][\da-f]/gi, decodeURIComponent);
}
