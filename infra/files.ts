import { mkdir, open, readFile, rename } from "node:fs/promises";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Bytes, toText } from "../shared/bytes.ts";
import { BootsealError, messageOf } from "../shared/errors.ts";

/** `-` is standard input. */
export async function readBytes(path: string): Promise<Bytes> {
  try {
    return (await (path === "-" ? buffer(process.stdin) : readFile(path))) as Bytes;
  } catch (error) {
    throw new BootsealError("invalid-file", `cannot read ${path}: ${messageOf(error)}`, { cause: error });
  }
}

export async function readText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  try {
    return toText(bytes);
  } catch {
    throw new BootsealError("invalid-file", `${path} is not UTF-8 text; save it as UTF-8`);
  }
}

/** Whole or not at all, even through a power cut, and for its owner alone unless `mode` says otherwise. */
export async function writeAtomically(
  path: string,
  content: string | Uint8Array,
  mode = 0o600,
): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: mode & 0o044 ? 0o755 : 0o700 });
  const draft = `${path}.${crypto.randomUUID()}.tmp`;
  {
    await using file = await open(draft, "wx", mode);
    await file.writeFile(content);
    await file.sync();
  }
  await rename(draft, path);
}

export function toJsonFile(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
