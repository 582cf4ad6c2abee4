import { hash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { cp, mkdir, mkdtempDisposable, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { bin, dependencies, exports, license, name, type, version } from "../../../package.json";
import { failed } from "../../../shared/errors.ts";
import { readJsonFile, toJsonFile } from "../../files.ts";
import { filesIn, packageFile } from "../../package-files.ts";

/**
 * Where a project keeps its own copy of Bootseal. The project runs that copy, so that the program
 * that signs and publishes is never fetched from a registry.
 */
export const VENDOR = "vendor/bootseal";

// Every bundle holds its own dependencies, but the library's types refer to those of these packages.
const { hono, jose, "js-yaml": yaml, zod } = dependencies;
const PACKAGE = {
  name,
  version,
  license,
  type,
  bin,
  exports,
  dependencies: { hono, jose, "js-yaml": yaml, zod },
};

// This holds the digest of each file in the copy, so that an upgrade can tell them from the user's.
const MANIFEST = "files.json";
// In a copy that has no manifest, only the bundler's names show that a file is ours.
const CHUNK = /^dist\/\w+\/chunks\/[\w.-]+-[A-Z2-7]{8}\.js$/;
const manifestSchema = z.record(z.string(), z.string());
type Digests = z.infer<typeof manifestSchema>;

/**
 * Copies Bootseal into a project. An earlier copy is touched only once the new one is whole.
 * Returns the files in it that are not this version's, and were kept.
 */
export async function vendorPackage(project: string): Promise<string[]> {
  const target = join(project, VENDOR);
  const isUpgrade = existsSync(target);
  if (isUpgrade && realpathSync(target) === realpathSync(packageFile(".")))
    throw failed(
      `this is the copy in ${target}, which cannot upgrade itself; run the newer Bootseal's init --upgrade`,
    );
  await mkdir(dirname(target), { recursive: true });
  await using scratch = await mkdtempDisposable(`${target}.tmp-`);
  const draft = join(scratch.path, name);
  const digests = await copyPackage(draft);
  if (isUpgrade) return await replaceFiles(target, draft, digests);
  await rename(draft, target);
  return [];
}

async function copyPackage(draft: string): Promise<Digests> {
  for (const path of ["dist", "infra", "docs", "wrangler.toml", "CHANGELOG.md", "LICENSE"]) {
    await cp(packageFile(path), join(draft, path), {
      recursive: true,
      filter: (it) => path === "dist" || !it.endsWith(".ts"),
    });
  }
  await cp(packageFile("infra/project/vendor.gitignore"), join(draft, ".gitignore"));
  await cp(packageFile("infra/project/vendor.gitattributes"), join(draft, ".gitattributes"));
  await writeFile(join(draft, "package.json"), toJsonFile(PACKAGE));
  const digests: Digests = {};
  for (const path of filesIn(draft)) digests[path] = await digestOf(join(draft, path));
  await writeFile(join(draft, MANIFEST), toJsonFile(digests));
  return digests;
}

/** The manifest moves last, so that running an interrupted upgrade again finishes it. */
async function replaceFiles(target: string, draft: string, digests: Digests): Promise<string[]> {
  const manifest = join(target, MANIFEST);
  const earlier = existsSync(manifest) ? await readJsonFile(manifestSchema, manifest) : undefined;
  const kept: string[] = [];
  for (const path of filesIn(target)) {
    if (path === MANIFEST || path.startsWith("node_modules/")) continue;
    const file = join(target, path);
    if (!Object.hasOwn(digests, path)) {
      const isOurs = earlier
        ? Object.hasOwn(earlier, path) && earlier[path] === (await digestOf(file))
        : CHUNK.test(path);
      if (isOurs) await rm(file);
      else kept.push(file);
    } else if (earlier) {
      const digest = await digestOf(file);
      if (digest === earlier[path] || digest === digests[path]) continue;
      const aside = `${file}.${digest.slice(0, 8)}.orig`;
      await cp(file, aside);
      kept.push(aside);
    }
  }
  for (const path of [...Object.keys(digests), MANIFEST]) {
    await mkdir(dirname(join(target, path)), { recursive: true });
    await rename(join(draft, path), join(target, path));
  }
  return kept;
}

async function digestOf(path: string): Promise<string> {
  return hash("sha256", await readFile(path));
}

export function isVendored(project: string): boolean {
  return existsSync(join(project, VENDOR, bin.bootseal));
}
