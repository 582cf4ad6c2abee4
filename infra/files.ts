import { rmSync } from "node:fs";
import { mkdir, open, rename } from "node:fs/promises";
import { dirname } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { $ZodType } from "zod/v4/core";
import { toText } from "../shared/bytes.ts";
import { BootsealError, messageOf, wrongCall } from "../shared/errors.ts";
import { tooLarge } from "../shared/limits.ts";
import { parseJson } from "../shared/parse.ts";

// This holds the largest file that has no limit of its own, which is a Node binary.
const ANY_FILE_BYTES = 256 * 1024 * 1024;
const CHUNK_BYTES = 64 * 1024;

let hasReadInput = false;

/**
 * Reads a file, or standard input if the path is `-`. It stops and refuses as soon as it has passed
 * `limit`, since a pipe has no size to check first.
 */
export async function readBytes(
  path: string,
  limit = ANY_FILE_BYTES,
): Promise<Buffer<ArrayBuffer>> {
  if (path === "-" && hasReadInput) {
    throw wrongCall("only one file can be -, since standard input can be read only once");
  }
  hasReadInput ||= path === "-";
  const bytes = await readPast(path, limit).catch((error) => {
    throw new BootsealError("invalid-file", `cannot read ${path}: ${messageOf(error)}`, {
      cause: error,
    });
  });
  if (bytes.length <= limit) return bytes;
  throw tooLarge(path === "-" ? "standard input" : path, limit);
}

/** Reads until the file ends or passes `limit`. */
async function readPast(path: string, limit: number): Promise<Buffer<ArrayBuffer>> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  const takesMoreAfter = (chunk: Uint8Array): boolean => {
    chunks.push(chunk);
    size += chunk.length;
    return chunk.length > 0 && size <= limit;
  };
  if (path === "-") {
    for await (const chunk of process.stdin) if (!takesMoreAfter(chunk)) break;
  } else {
    const file = await open(path, "r");
    try {
      const buffer = Buffer.alloc(CHUNK_BYTES);
      for (let wantsMore = true; wantsMore; ) {
        const { bytesRead } = await file.read(buffer, 0, CHUNK_BYTES, null);
        wantsMore = takesMoreAfter(Buffer.from(buffer.subarray(0, bytesRead)));
      }
    } finally {
      await file.close();
    }
  }
  return Buffer.concat(chunks);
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
export function writeAtomically(
  path: string,
  content: string | Uint8Array,
  mode = 0o600,
): Promise<void> {
  return replaceFile(path, mode, (draft) => writeDurably(draft, content, mode));
}

/** Has `writeDraft` write and flush a new file, which then takes the place of `path`. */
export async function replaceFile(
  path: string,
  mode: number,
  writeDraft: (draft: string) => Promise<void>,
): Promise<void> {
  const draft = `${path}.${crypto.randomUUID()}.tmp`;
  // The draft may hold secrets, so it must not outlive a failure or an interruption.
  const abandon = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  const onInterrupt = (): void => abandon("SIGINT");
  const onTerminate = (): void => abandon("SIGTERM");
  await mkdir(dirname(path), { recursive: true, mode: mode & 0o044 ? 0o755 : 0o700 });
  process.once("SIGINT", onInterrupt);
  process.once("SIGTERM", onTerminate);
  try {
    await writeDraft(draft);
    await rename(draft, path);
  } finally {
    rmSync(draft, { force: true });
    // A signal is lost if its listener goes before the event loop has had a turn.
    await setImmediate();
    process.off("SIGINT", onInterrupt);
    process.off("SIGTERM", onTerminate);
  }
}

/** Makes a new file, and returns once its content is on the disk. */
export async function writeDurably(
  path: string,
  content: string | Uint8Array,
  mode: number,
): Promise<void> {
  const file = await open(path, "wx", mode);
  try {
    await file.writeFile(typeof content === "string" ? Buffer.from(content) : content);
    await file.sync();
  } finally {
    await file.close();
  }
}

export function toJsonFile(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
