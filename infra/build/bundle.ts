// Builds every bundle into dist/, each with the licences of the code in it.
import { existsSync } from "node:fs";
import { copyFile, cp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { compiledFolder } from "./agent/source.ts";
import { BUNDLES } from "./bundles.ts";
import { bundledPackages, noticesFor } from "./notices.ts";

await rm("dist", { recursive: true, force: true });
await Promise.all(
  Object.entries(BUNDLES).map(async ([outdir, options]) => {
    const { metafile } = await build({ ...options, outdir, metafile: true });
    // Both names end in .txt because wrangler uploads such files with the Worker beside them.
    await copyFile("LICENSE", join(outdir, "LICENSE.txt"));
    await writeFile(join(outdir, "THIRD-PARTY-NOTICES.txt"), noticesFor(bundledPackages(metafile)));
  }),
);
// The native agent is there only if `npm run build:agent` has compiled this very source.
const compiled = compiledFolder();
if (existsSync(compiled)) await cp(compiled, "dist/guest", { recursive: true });
