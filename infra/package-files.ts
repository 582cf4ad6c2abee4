import { findPackageJSON } from "node:module";
import { dirname, join } from "node:path";

/** A file that ships in the package, by its path in the repository. */
export function packageFile(path: string): string {
  return join(dirname(findPackageJSON(import.meta.url) as string), path);
}
