// The compiled agent gets this in place of shared/bytes.ts. The Web APIs of that file would link in
// streams, and a table for every legacy encoding.

import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";

export type Bytes = Uint8Array<ArrayBuffer>;

export function toBytes(text: string): Bytes {
  return Buffer.from(text);
}

export function toText(bytes: Uint8Array): string {
  if (!isUtf8(bytes)) throw new TypeError("this is not UTF-8");
  return toLossyText(bytes);
}

export function toLossyText(bytes: Uint8Array): string {
  const hasMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  return Buffer.from(bytes).toString("utf8", hasMark ? 3 : 0);
}

export async function digest(
  algorithm: "SHA-256" | "SHA-512",
  data: Bytes | string,
): Promise<Bytes> {
  const hash = algorithm === "SHA-256" ? createHash("sha256") : createHash("sha512");
  return hash.update(typeof data === "string" ? toBytes(data) : data).digest();
}

export function concat(parts: Uint8Array[]): Bytes {
  return Buffer.concat(parts);
}
