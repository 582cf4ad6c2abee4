import { toText } from "../../shared/bytes.ts";
import { distinctLayers } from "../../shared/catalog/catalog.ts";
import { type CatalogFiles, type CheckResult, checkCatalog } from "../../shared/check/catalog.ts";
import { isIgnored } from "../../shared/check/ignored.ts";
import { isError, type Problem } from "../../shared/source-file.ts";
import { encodeRevision } from "../../shared/store/revisions.ts";

/** The options of a check. */
export interface CheckOptions {
  /** Whether a warning fails the check too. */
  strict?: boolean | undefined;
}

/** The result of a check. One that has passed can be given to the client's `createRevision`. */
export type CatalogCheck = {
  /** The errors and warnings, each with its file, line and fix. */
  problems: Problem[];
} & (
  | {
      ok: true;
      /** The name that a broker of this version will give the catalog. */
      revision: string;
      /** How many layers the catalog has. */
      layers: number;
      /** The text of each file that is part of the catalog, by its path. */
      files: Record<string, string>;
    }
  | { ok: false; revision?: undefined; layers?: number | undefined; files?: undefined }
);

export async function checkFiles(
  files: CatalogFiles,
  options: CheckOptions,
): Promise<CatalogCheck> {
  return conclude(files, await checkCatalog(files), options);
}

/** A failed check has no files, because a broker might accept the part of them that was read. */
export async function conclude(
  files: CatalogFiles,
  { catalog, problems }: CheckResult,
  { strict }: CheckOptions,
): Promise<CatalogCheck> {
  if (!catalog) return { ok: false, layers: undefined, problems };
  const layers = distinctLayers(catalog.layers).length;
  if (problems.some((it) => strict || isError(it))) return { ok: false, layers, problems };
  const { digest: revision } = await encodeRevision(catalog);
  return { ok: true, revision, layers, problems, files: textsOf(files) };
}

/** Ignored files stay behind, since they may be binary, or secrets such as a .env. */
export function textsOf(files: CatalogFiles): Record<string, string> {
  return Object.fromEntries(
    [...files]
      .filter(([path]) => !isIgnored(path))
      .map(([path, content]) => [path, typeof content === "string" ? content : toText(content)]),
  );
}
