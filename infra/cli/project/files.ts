import { readText } from "../../files.ts";
import { packageFile } from "../../package-files.ts";
import { VENDOR } from "./vendor.ts";

// Deployment files keep the paths that they have in the checkout, so that one guide serves both.
const DEPLOYMENT = [
  "infra/azure/main.bicep",
  "infra/azure/vault.bicep",
  "infra/azure/parameters.json",
  "infra/systemd/bootseal.service",
  "infra/systemd/settings.env",
];

/** Returns the files that `init` writes beside the catalog and package.json, by path. */
export async function projectFiles(): Promise<Map<string, string>> {
  const read = (path: string): Promise<string> => readText(packageFile(path));
  const files = new Map([
    ["README.md", await read("infra/project/README.md")],
    [".github/workflows/catalog.yml", await read("infra/project/catalog.yml")],
    ["wrangler.toml", (await read("wrangler.toml")).replace('main = "', `main = "${VENDOR}/`)],
  ]);
  for (const path of DEPLOYMENT) files.set(path, await read(path));
  return files;
}
