import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Gives the run its own TMPDIR. Its name is short, because it holds Unix sockets. */
export default function setup() {
  const folder = mkdtempSync(join(tmpdir(), "bs."));
  process.env.TMPDIR = folder;
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
