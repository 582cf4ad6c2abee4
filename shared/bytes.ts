export type Bytes = Uint8Array<ArrayBuffer>;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

export function toBytes(text: string): Bytes {
  return encoder.encode(text) as Bytes;
}

export function asBytes(data: Bytes | string): Bytes {
  return typeof data === "string" ? toBytes(data) : data;
}

/** Drops a byte order mark, and throws on anything but UTF-8. */
export function toText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** Like `toText`, but puts U+FFFD in place of whatever is not UTF-8. */
export function toLossyText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

/** How many bytes a value takes in JSON. */
export function jsonSize(value: unknown): number {
  return toBytes(JSON.stringify(value)).length;
}

export async function digest(
  algorithm: "SHA-256" | "SHA-512",
  data: Bytes | string,
): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.digest(algorithm, asBytes(data)));
}

export function toHex(bytes: Uint8Array): string {
  return bytes.reduce((hex, byte) => hex + byte.toString(16).padStart(2, "0"), "");
}

export async function sha256Hex(data: Bytes | string): Promise<string> {
  return toHex(await digest("SHA-256", data));
}

/**
 * Reads a stream until it ends or passes `limit`, so that an endless one costs no more than a long
 * one. A result that is longer than `limit` means that the stream was too long.
 */
export async function readUpTo(chunks: AsyncIterable<Uint8Array>, limit: number): Promise<Bytes> {
  const read: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    read.push(chunk);
    size += chunk.length;
    if (size > limit) break;
  }
  return concat(read);
}

export function concat(parts: Uint8Array[]): Bytes {
  const bytes = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    bytes.set(part, offset);
    offset += part.length;
  }
  return bytes;
}

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

export function gunzipUpTo(bytes: Bytes, limit: number): Promise<Bytes> {
  return readUpTo(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")), limit);
}
