import { spawnSync } from "node:child_process";
import { existsSync, mkdtempDisposableSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, sep } from "node:path";
import { build } from "esbuild";
import { compiledFolder } from "./agent/source.ts";
import { BUNDLES } from "./bundles.ts";
import { type Files, readFolder, replaceFolder } from "./folder.ts";
import { bundledPackages, noticesFor } from "./notices.ts";

/** Builds all of dist/: every bundle, and the library's types. */
export async function buildPackage(): Promise<void> {
  await Promise.all(Object.keys(BUNDLES).map(async (it) => replaceFolder(it, await bundle(it))));
  using types = mkdtempDisposableSync(join(tmpdir(), "bootseal-types-"));
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "tsconfig.library.json"];
  runScript(...tsc, "--outDir", types.path);
  replaceFolder("dist/types", readFolder(types.path));
}

/** Runs a script on this Node. If it fails, it has said why, so this process ends with no more said. */
export function runScript(...args: string[]): void {
  if (spawnSync(process.execPath, args, { stdio: ["ignore", 2, 2] }).status !== 0) process.exit(1);
}

/** Returns the files of one of `BUNDLES`, with the licences of the code in it. */
export async function bundle(outdir: string): Promise<Files> {
  const { metafile, outputFiles } = await build({
    ...BUNDLES[outdir],
    outdir,
    metafile: true,
    write: false,
  });
  const files: Files = new Map();
  for (const { path, contents } of outputFiles)
    files.set(relative(outdir, path).replaceAll(sep, "/"), Buffer.from(contents));
  // Both names end in .txt because wrangler uploads such files with the Worker beside them.
  files.set("LICENSE.txt", readFileSync("LICENSE"));
  files.set("THIRD-PARTY-NOTICES.txt", Buffer.from(noticesFor(bundledPackages(metafile))));
  return outdir === "dist/guest" ? new Map([...files, ...nativeAgent()]) : files;
}

/** The native agent is there only if `npm run build:agent` has compiled this very source. */
function nativeAgent(): Files {
  const folder = compiledFolder();
  return existsSync(folder) ? readFolder(folder) : new Map();
}
