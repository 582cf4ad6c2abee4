import { existsSync, realpathSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { addIgnoreLines } from "../../../functions/hosts/node/hide-from-git.ts";
import { version } from "../../../package.json";
import { failed } from "../../../shared/errors.ts";
import { readText, writeAtomically } from "../../files.ts";
import { packageFile } from "../../package-files.ts";
import { say } from "../output.ts";
import { projectFiles } from "../project/files.ts";
import { completeManifest, type Manifest, readManifest } from "../project/manifest.ts";
import { isVendored, VENDOR, vendorPackage } from "../project/vendor.ts";
import { shellWord } from "../shell-word.ts";

interface InitOptions {
  from?: string;
  upgrade?: boolean;
}

export function addTo(program: Command): void {
  program
    .command("init")
    .description("make a starter catalog in DIR/catalog, and the files to deploy it")
    .argument("[dir]", "where", ".")
    .option("--from <file>", "begin with this vendor-data, in place of the starter's layers")
    .addOption(new Option("--upgrade", `replace DIR/${VENDOR} with this version`).conflicts("from"))
    .action((folder: string, options: InitOptions) =>
      options.upgrade ? upgrade(folder) : init(folder, options),
    );
}

async function init(folder: string, { from }: InitOptions): Promise<void> {
  const catalog = join(folder, "catalog");
  if (existsSync(catalog)) throw failed(`${catalog} exists, and init overwrites nothing`);
  // The import comes first, so that a file that cannot be imported leaves nothing behind. Its
  // module is loaded only now, since nothing else needs a MIME parser.
  const layer =
    from === undefined
      ? undefined
      : await (await import("../import-vendor-data.ts")).layerFromVendorData(from);

  await setUpNpmAndGit(folder, await readManifest(folder));
  for (const [name, text] of await projectFiles()) {
    const path = join(folder, name);
    if (existsSync(path)) say(`Kept your ${path}.`);
    else await writeAtomically(path, text, 0o644);
  }
  if (existsSync(join(folder, VENDOR))) say(`Kept your ${join(folder, VENDOR)}.`);
  else await vendorPackage(folder);

  if (layer) {
    for (const [name, text] of layer.files) await writeAtomically(join(catalog, name), text, 0o644);
    await cp(packageFile("infra/catalog/images.yaml"), join(catalog, "images.yaml"));
  } else {
    await cp(packageFile("infra/catalog"), catalog, { recursive: true });
  }
  say(
    `Made ${catalog}, and the files to deploy it. List your own images in its images.yaml. To try it:`,
    `  cd ${shellWord(resolve(folder))}`,
    // The checkout's broker may still be running on the default port.
    "  npm run -s bootseal -- serve --catalog catalog --port 8081",
  );
  layer?.report(catalog);
}

async function upgrade(folder: string): Promise<void> {
  if (!isVendored(folder)) throw failed(`${folder} was not made by bootseal init`);
  // It is read first, so that a package.json that is not valid stops the upgrade before it begins.
  const manifest = await readManifest(folder);
  for (const path of await vendorPackage(folder))
    say(`Kept ${path}, which is not part of this version.`);
  await setUpNpmAndGit(folder, manifest);
  say(
    `${join(folder, VENDOR)} is now Bootseal ${version}. Run npm install in ${folder}.`,
    `Before you deploy, follow the upgrade steps in ${join(folder, VENDOR, "CHANGELOG.md")}.`,
  );
}

async function setUpNpmAndGit(folder: string, own: Manifest | undefined): Promise<void> {
  // The checkout's own package.json already runs Bootseal, and must keep matching its lock file.
  if (existsSync(folder) && realpathSync(folder) === realpathSync(packageFile("."))) return;
  if ((await completeManifest(folder, own)) && own)
    say(
      `Added Bootseal's entries to your ${join(folder, "package.json")}. On Linux, its scripts will run on the Node that it now pins.`,
    );
  const ignored = await readText(packageFile("infra/project/project.gitignore"));
  addIgnoreLines(folder, ignored.trim().split(/\r?\n/));
}
