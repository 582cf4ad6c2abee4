import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { filesIn } from "../package-files.ts";

/** The contents of files, by their paths below a folder. */
export type Files = Map<string, Buffer>;

export function readFolder(folder: string): Files {
  return new Map(filesIn(folder).map((path) => [path, readFileSync(join(folder, path))]));
}

/**
 * Writes the files that differ, each in one step. So a build does not disturb a program that is
 * running from the folder, and one under sudo that changes nothing leaves nothing of root's.
 */
export function updateFolder(folder: string, files: Files): void {
  const draft = `.build/draft.${process.pid}`;
  for (const [name, bytes] of files) {
    const path = join(folder, name);
    if (existsSync(path) && bytes.equals(readFileSync(path))) continue;
    for (const it of [draft, path]) mkdirSync(dirname(it), { recursive: true });
    const isProgram = ["#!", "\x7fELF"].some((it) => bytes.toString("latin1", 0, 4).startsWith(it));
    writeFileSync(draft, bytes, { mode: isProgram ? 0o777 : 0o666 });
    renameSync(draft, path);
  }
}

/** Updates a folder, and removes every other file from it. */
export function replaceFolder(folder: string, files: Files): void {
  updateFolder(folder, files);
  for (const path of filesIn(folder))
    if (!files.has(path)) rmSync(join(folder, path), { force: true });
}
