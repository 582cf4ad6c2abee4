import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { zipSync } from "fflate";
import { version } from "../../../package.json";
import { toBytes } from "../../../shared/bytes.ts";
import { formatBytes } from "../../../shared/limits.ts";
import { toJsonFile, writeAtomically } from "../../files.ts";
import { filesIn, packageFile } from "../../package-files.ts";
import { say } from "../output.ts";
import { requireOverwritable } from "../output-file.ts";

const UNIX = 3;
const READABLE_FILE = 0o100644;

export function addTo(program: Command): void {
  program
    .command("azure-zip")
    .description("build the zip that Azure Functions runs")
    .option("--out <file>", "where", "bootseal-azure.zip")
    .action(async ({ out }: { out: string }) => {
      await requireOverwritable(out, "zip");
      const zip = buildAzureZip();
      await writeAtomically(out, zip, 0o644);
      say(`Wrote ${out}, ${formatBytes(zip.length)}.`);
    });
}

/**
 * Zips the whole function app, so that Azure has nothing to install or build. The same package
 * always gives the same bytes.
 */
function buildAzureZip(): Uint8Array {
  const bundle = packageFile("dist/azure");
  const code = filesIn(bundle).map((path) => [path, readFileSync(join(bundle, path))]);
  const manifest = {
    name: "bootseal-azure",
    version,
    private: true,
    type: "module",
    main: "function.js",
  };
  return zipSync(
    {
      "host.json": readFileSync(packageFile("infra/azure/host.json")),
      "package.json": toBytes(toJsonFile(manifest)),
      ...Object.fromEntries(code),
    },
    { mtime: new Date(2000, 0, 1), os: UNIX, attrs: READABLE_FILE << 16 },
  );
}
