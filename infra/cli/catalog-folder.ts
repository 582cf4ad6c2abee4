import { join } from "node:path";
import { type CheckedFolder, readFolder } from "../../functions/checker/folder.ts";
import { validateSyntax } from "../../functions/checker/validators.ts";
import type { Catalog } from "../../shared/catalog/catalog.ts";
import { BootsealError } from "../../shared/errors.ts";
import { isError, type Problem } from "../../shared/source-file.ts";
import { counted, say } from "./output.ts";

/** Prints a catalog's problems, and throws if any of them is an error. */
export async function loadCatalog(folder: string): Promise<CheckedFolder & { catalog: Catalog }> {
  const { files, catalog, problems } = await readFolder(folder);
  say(...problems.flatMap((problem) => problemLines(folder, problem)));
  if (catalog) return { files, catalog, problems };
  throw faultyCatalog(folder, problems);
}

/** Loads a catalog that guests will get, so it must also pass the installed syntax validators. */
export async function loadForGuests(folder: string): ReturnType<typeof loadCatalog> {
  const loaded = await loadCatalog(folder);
  const { runs, problems } = await validateSyntax(loaded.catalog, loaded.files);
  say(
    ...problems.flatMap((problem) => problemLines(folder, problem)),
    ...runs.flatMap(({ name, status }) =>
      status === "ran" || status === "no files" ? [] : `${name}: not run (${status})`,
    ),
  );
  if (problems.some(isError)) throw faultyCatalog(folder, problems);
  return loaded;
}

export function problemLines(
  folder: string,
  { file, line, severity, message, fix }: Problem,
): string[] {
  return [`${join(folder, file)}:${line}: ${severity}: ${message}`, `  fix: ${fix}`];
}

function faultyCatalog(folder: string, problems: Problem[]): BootsealError {
  const errors = counted(problems.filter(isError).length, "error");
  return new BootsealError("invalid-catalog", `${folder} has ${errors}`);
}
