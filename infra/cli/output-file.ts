import { createReadStream, type Stats, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { hideFromGit } from "../../functions/hosts/node/hide-from-git.ts";
import { failed, wrongCall } from "../../shared/errors.ts";
import { replaceFile } from "../files.ts";

/** Makes git ignore a file, and the drafts of it that `replaceFile` leaves if it is killed. */
export function hideSecretFile(path: string): void {
  hideFromGit(path, [".*.tmp"]);
}

/** Writes a file whole or not at all, where neither git nor another user will see it. */
export async function writeSecretFile(
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
): Promise<void> {
  hideSecretFile(path);
  await replaceFile(path, 0o600, (draft) =>
    writeFile(draft, content, { flag: "wx", mode: 0o600, flush: true }),
  );
}

/**
 * Refuses a path that is a device or a pipe, which renaming the output into place would replace.
 * Returns the status of the file that is there already, if any.
 */
export function requireOutputFile(path: string): Stats | undefined {
  const existing = statSync(path, { throwIfNoEntry: false });
  if (path === "-" || existing?.isFile() === false)
    throw wrongCall(`${path} is not a regular file; name one`);
  return existing;
}

/** The text that identifies each kind of output file, and its offset in the file. */
const MARKS = {
  report: ["<!doctype html>", 0],
  "seed disk": ["CD001", 0x8001],
  zip: ["PK", 0],
} as const;

/** Refuses to write over a file of another kind, so that a mistyped path destroys nothing. */
export async function requireOverwritable(path: string, kind: keyof typeof MARKS): Promise<void> {
  if (!requireOutputFile(path)?.size) return;
  const [mark, start] = MARKS[kind];
  if ((await text(createReadStream(path, { start, end: start + mark.length - 1 }))) !== mark)
    throw failed(`${path} exists, and is no ${kind}; name another file, or delete it first`);
}
