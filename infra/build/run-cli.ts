// Runs the checkout's command line, after building only what the command needs.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { stop } from "esbuild";
import { buildPackage, bundle, runScript } from "./build.ts";
import { replaceFolder, updateFolder } from "./folder.ts";

// A broker loads parts of its code long after it starts. So it runs from a folder of its own, where
// no later build removes a file.
const FOLDER = ".build/cli";

// These commands copy files out of dist/.
const command = process.argv[2];
if (command === "init" || command === "azure-zip") {
  runScript("infra/build/install/main.js", "packaging");
  await buildPackage();
} else if (command === "install-guest") {
  replaceFolder("dist/guest", await bundle("dist/guest"));
}

updateFolder(FOLDER, await bundle("dist/cli"));
await stop();
await import(pathToFileURL(resolve(FOLDER, "bootseal.js")).href);
