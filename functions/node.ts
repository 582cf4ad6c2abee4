// The part of the package's public interface that needs Node.
import { failed } from "../shared/errors.ts";
import { whyTooOld } from "../shared/node-version.ts";
import type { FolderCheck, FolderCheckOptions } from "./checker/check-folder.ts";

export type { FolderCheck, FolderCheckOptions };

/**
 * Reads and checks a catalog's folder, as `bootseal check` does.
 *
 * @param folder The path of the folder. Links that lead out of it are errors.
 * @param options Whether to run the outside validators, and whether a warning fails the check.
 * @returns The problems and, if it is `ok`, the files for the client's `createRevision`.
 * @throws `invalid-file` if there is no such folder, and `failed` before Node 24. A faulty catalog
 * does not throw.
 */
export async function checkCatalogFolder(
  folder: string,
  options: FolderCheckOptions = {},
): Promise<FolderCheck> {
  const reason = whyTooOld(process.versions.node, "checkCatalogFolder");
  if (reason) throw failed(reason);
  // The checker is loaded only now, since on an older Node it would fail with an obscure error.
  return (await import("./checker/check-folder.ts")).checkCatalogFolder(folder, options);
}
