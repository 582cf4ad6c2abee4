import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod/mini";
import { allowScripts, devDependencies, scripts } from "../../../package.json";
import { optionalDependencies as pinnedNode } from "../../build/pinned-node/package.json";
import { readJsonFile, toJsonFile, writeAtomically } from "../../files.ts";
import { VENDOR } from "./vendor.ts";

const entries = z.optional(z.record(z.string(), z.string()));
const manifestSchema = z.intersection(
  z.record(z.string(), z.unknown()),
  z.object({
    scripts: entries,
    dependencies: entries,
    devDependencies: entries,
    optionalDependencies: entries,
  }),
);
export type Manifest = z.infer<typeof manifestSchema>;

/** Returns a project's package.json, or nothing if it has none. */
export async function readManifest(project: string): Promise<Manifest | undefined> {
  const path = join(project, "package.json");
  return existsSync(path) ? await readJsonFile(manifestSchema, path) : undefined;
}

/**
 * Writes a project's package.json, with what it takes to run and import Bootseal. The user's own
 * entries stay, except that the pinned Node follows Bootseal's. Returns whether anything changed.
 */
export async function completeManifest(project: string, own?: Manifest): Promise<boolean> {
  const listed = { ...own?.dependencies, ...own?.devDependencies };
  const unlisted = (packages: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(packages).filter(([name]) => !Object.hasOwn(listed, name)));
  const { wrangler, "@types/node": types } = devDependencies;
  const manifest = {
    // With no name, npm would write the folder's into the lock file, which then differs in each clone.
    name: "first-boot-data",
    ...(own ?? { private: true, type: "module", allowScripts }),
    scripts: {
      prebootseal: `node ${VENDOR}/infra/project/install-node.js`,
      bootseal: `node ${VENDOR}/dist/cli/bootseal.js`,
      // This restores the link to the pinned Node, which each install by npm 10 removes.
      dependencies: scripts.dependencies,
      ...own?.scripts,
    },
    // npm links to the folder, so an import gets the same copy that the commands run.
    dependencies: { ...own?.dependencies, ...unlisted({ bootseal: `file:${VENDOR}` }) },
    devDependencies: { ...own?.devDependencies, ...unlisted({ "@types/node": types, wrangler }) },
    optionalDependencies: { ...own?.optionalDependencies, ...pinnedNode },
  };
  if (isDeepStrictEqual(manifest, own)) return false;
  await writeAtomically(join(project, "package.json"), toJsonFile(manifest), 0o644);
  return true;
}
