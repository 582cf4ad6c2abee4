import { chmod } from "node:fs/promises";
import { join } from "node:path";
import type { $ZodType } from "zod/v4/core";
import { failed, messageOf } from "../../shared/errors.ts";
import { parseJson } from "../../shared/parse.ts";
import { readBytes, toJsonFile, writeAtomically } from "../files.ts";

/** What the agent remembers between runs: a folder of small JSON files. */
export class State {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Returns nothing if the file is missing, and throws if it is damaged. */
  async read<T>(name: string, schema: $ZodType<T>): Promise<T | undefined> {
    const path = join(this.folder, name);
    const bytes = await readIfPresent(path);
    return bytes && parseJson(schema, bytes.toString(), "invalid-file", path);
  }

  /** Only the file's owner can read it, unless `isPublic` is set. */
  async write(name: string, value: unknown, { isPublic = false } = {}): Promise<void> {
    try {
      await writeAtomically(join(this.folder, name), toJsonFile(value), isPublic ? 0o644 : 0o600);
      if (isPublic) await chmod(this.folder, 0o755);
    } catch (error) {
      throw failed(`cannot keep state in ${this.folder}: ${messageOf(error)}`);
    }
  }
}

/** The state of the machine itself, which every boot uses. */
export const machineState = new State("/var/lib/bootseal");

export function readIfPresent(path: string): Promise<Buffer | undefined> {
  return readBytes(path).catch((error) => {
    if (error.cause?.code === "ENOENT") return undefined;
    throw error;
  });
}
