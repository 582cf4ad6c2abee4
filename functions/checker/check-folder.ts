import type { Layer } from "../../shared/catalog/catalog.ts";
import { readFolder } from "./folder.ts";
import { type CatalogCheck, type CheckOptions, conclude } from "./result.ts";
import { skippedValidators, type ValidatorRun, validateSamples } from "./validators.ts";

/** The options of a check of a folder. */
export interface FolderCheckOptions extends CheckOptions {
  /** Whether to run outside programs that are installed, such as `cloud-init schema`. Default true. */
  validators?: boolean | undefined;
}

/** The result of a check of a folder. */
export type FolderCheck = CatalogCheck & {
  /** Whether each outside program ran, and on how many files. */
  validators: ValidatorRun[];
  /** Present if the schema validators were given only some of the layers that a table fills. */
  sampled?: { layers: number; of: number } | undefined;
};

export async function checkCatalogFolder(
  folder: string,
  options: FolderCheckOptions = {},
): Promise<FolderCheck> {
  const { files, ...checked } = await readFolder(folder);
  const { catalog, samples = new Set<Layer>() } = checked;
  if (!catalog || options.validators === false)
    return { ...(await conclude(files, checked, options)), validators: skippedValidators() };
  const outside = await validateSamples(catalog, files, samples);
  const problems = checked.problems.concat(outside.problems);
  const filled = catalog.layers.filter(({ row }) => row).length;
  return {
    ...(await conclude(files, { catalog, problems }, options)),
    validators: outside.runs,
    sampled: filled > samples.size ? { layers: samples.size, of: filled } : undefined,
  };
}
