import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Needs no cleaning up: run.sh gives each run its own TMPDIR and removes it afterwards. */
export function scratchFolder(purpose: string): Promise<string> {
  return mkdtemp(join(tmpdir(), `${purpose}-`));
}
