import { readFileSync } from "node:fs";
import { join } from "node:path";
import { zipSync } from "fflate";
import { version } from "../../package.json";
import { toBytes } from "../../shared/bytes.ts";
import { toJsonFile } from "../files.ts";
import { filesIn, packageFile } from "../package-files.ts";

const UNIX = 3;
const READABLE_FILE = 0o100644;

/**
 * Zips the whole function app, so that Azure has nothing to install or build. The same package
 * always gives the same bytes.
 */
export function buildAzureZip(): Uint8Array {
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
