import { type Stats, statSync } from "node:fs";
import { BootsealError } from "../../shared/errors.ts";

/**
 * A result is renamed into place, which would replace a device or a pipe instead of writing to it.
 * Returns what is at the path already.
 */
export function requireOutputFile(path: string): Stats | undefined {
  const existing = statSync(path, { throwIfNoEntry: false });
  if (path === "-" || existing?.isFile() === false)
    throw new BootsealError("usage", `${path} is not a regular file; name one`);
  return existing;
}
