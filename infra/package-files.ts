import { readdirSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { dirname, join, relative, sep } from "node:path";

/** Locates a file in the installed package, given its path in the repository. */
export function packageFile(path: string): string {
  return join(dirname(findPackageJSON(import.meta.url) as string), path);
}

/** The files of a package or a bundle, in order, by their paths below its folder. */
export function filesIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)).replaceAll(sep, "/"))
    .sort();
}
