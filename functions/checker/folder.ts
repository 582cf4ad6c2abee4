import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { type CheckResult, catalogTooLarge, checkCatalog } from "../../shared/check/catalog.ts";
import { isHidden, isIgnored } from "../../shared/check/ignored.ts";
import { BootsealError, messageOf } from "../../shared/errors.ts";
import { limits } from "../../shared/limits.ts";
import { type Problem, problemWith } from "../../shared/source-file.ts";

export interface CheckedFolder extends CheckResult {
  files: Map<string, Uint8Array>;
}

/** Reads and checks a catalog. Synchronous calls read many small files several times faster. */
export async function readFolder(folder: string): Promise<CheckedFolder> {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new BootsealError(
      "invalid-file",
      `${folder} is not a folder; bootseal init makes a catalog`,
    );
  }
  const root = realpathSync(folder);
  const files = new Map<string, Uint8Array>();
  const problems: Problem[] = [];
  let size = 0;

  function visit(path: string, isLink: boolean): void {
    const place = join(root, path);
    // A pull request could otherwise publish any file that its CI job can read.
    if (isLink && !isPublishable(realpathSync(place), root)) {
      throw new Error("it links to a file outside the catalog, or to an ignored one");
    }
    const stats = statSync(place);
    if (stats.isFile()) {
      size += stats.size;
      if (size <= limits.catalogBytes) files.set(path, readFileSync(place));
    } else if (stats.isDirectory() && !path.includes("/")) {
      visitEntries(path);
    } else {
      throw new Error("a layer holds only ordinary files");
    }
  }

  function visitEntries(parent: string): void {
    for (const entry of readdirSync(join(root, parent), { withFileTypes: true })) {
      const path = parent ? `${parent}/${entry.name}` : entry.name;
      try {
        if (!isIgnored(entry.isDirectory() ? `${path}/` : path))
          visit(path, entry.isSymbolicLink());
      } catch (error) {
        problems.push(
          problemWith(
            path,
            `cannot use this: ${messageOf(error)}`,
            "put an ordinary file here, or remove it",
          ),
        );
      }
    }
  }

  visitEntries("");
  if (size > limits.catalogBytes) return { files, problems: [catalogTooLarge()] };
  const checked = await checkCatalog(files);
  return {
    files,
    ...(problems.length === 0 && checked),
    problems: problems.concat(checked.problems),
  };
}

function isPublishable(target: string, root: string): boolean {
  return target.startsWith(root + sep) && !isHidden(target.slice(root.length).replaceAll(sep, "/"));
}
