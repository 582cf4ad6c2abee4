// A project runs this before `npm run bootseal`. On a Node that is too old, it installs the one that
// the project's package.json pins. It is plain JavaScript, so that the old Node can run it.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { whileLocked } from "../build/install/lock.js";
import {
  hasNodeOnPath,
  INSTALL_RECORD,
  NEEDED_NODE,
  putNodeOnPath,
  runNpm,
} from "../build/install/npm.js";

function install() {
  console.error(
    `This is Node ${process.versions.node}. Installing Node ${NEEDED_NODE} in node_modules (about 220 MB). Later runs skip this.`,
  );
  // An interrupted install leaves parts of Node, under its own name and others, that stop the next.
  for (const name of readdirSync("node_modules"))
    if (/^\.?node-linux-/.test(name)) rmSync(`node_modules/${name}`, { recursive: true });
  // Wrangler is large, so a first install leaves it out. In a later one, that would remove it.
  runNpm("install", existsSync(INSTALL_RECORD) ? "--include=dev" : "--omit=dev");
  putNodeOnPath();
}

if (!hasNodeOnPath())
  await whileLocked("node_modules/.install.lock", () => hasNodeOnPath() || install());
