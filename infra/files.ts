import { createReadStream, rmSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { $ZodType } from "zod/v4/core";
import { type Bytes, readUpTo, toText } from "../shared/bytes.ts";
import { BootsealError, messageOf, wrongCall } from "../shared/errors.ts";
import { tooLarge } from "../shared/limits.ts";
import { parseJson } from "../shared/parse.ts";

// This holds the largest file that has no limit of its own, which is a Node binary.
const ANY_FILE_BYTES = 256 * 1024 * 1024;

/**
 * Reads a file, or standard input if the path is `-`. It stops and refuses as soon as it has passed
 * `limit`, since a pipe has no size to check first.
 */
export async function readBytes(path: string, limit = ANY_FILE_BYTES): Promise<Bytes> {
  if (path === "-" && process.stdin.readableDidRead) {
    throw wrongCall("only one file can be -, since standard input can be read only once");
  }
  const source = path === "-" ? process.stdin : createReadStream(path, { end: limit });
  const bytes = await readUpTo(source, limit).catch((error) => {
    throw new BootsealError("invalid-file", `cannot read ${path}: ${messageOf(error)}`, {
      cause: error,
    });
  });
  if (bytes.length <= limit) return Buffer.from(bytes.buffer);
  throw tooLarge(path === "-" ? "standard input" : path, limit);
}

export async function readText(path: string, limit?: number): Promise<string> {
  const bytes = await readBytes(path, limit);
  try {
    return toText(bytes);
  } catch {
    throw new BootsealError("invalid-file", `${path} is not UTF-8 text; save it as UTF-8`);
  }
}

export async function readJsonFile<T>(schema: $ZodType<T>, path: string): Promise<T> {
  return parseJson(schema, await readText(path), "invalid-file", path);
}

/**
 * Writes a file whole or not at all, even through a power cut. Only its owner can read it, unless
 * `mode` says otherwise.
 */
export async function writeAtomically(
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
  mode = 0o600,
): Promise<void> {
  const draft = `${path}.${crypto.randomUUID()}.tmp`;
  // The draft may hold secrets, so it must not outlive a failure or an interruption.
  const abandon = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  await mkdir(dirname(path), { recursive: true, mode: mode & 0o044 ? 0o755 : 0o700 });
  process.once("SIGINT", abandon).once("SIGTERM", abandon);
  try {
    await writeFile(draft, content, { flag: "wx", mode, flush: true });
    await rename(draft, path);
  } finally {
    rmSync(draft, { force: true });
    process.off("SIGINT", abandon).off("SIGTERM", abandon);
  }
}

export function toJsonFile(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
