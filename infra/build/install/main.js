// Installs the packages that a command needs, if they are missing or differ from package-lock.json.
// The files of this folder run on whichever Node started npm, which may not read TypeScript.
import { readFileSync, rmSync } from "node:fs";
import { whileLocked } from "./lock.js";
import { fail, hasNodeOnPath, INSTALL_RECORD, putNodeOnPath, runNpm } from "./npm.js";

const SERVING = "infra/build/for-serving";
const PACKAGING = "infra/build/for-packaging";

// Each set holds the one before it. The workspaces name its packages, and with none it is all.
const SETS = {
  serving: { workspaces: [SERVING], what: "Node 24 and the broker's libraries (about 220 MB)" },
  packaging: {
    workspaces: [SERVING, PACKAGING],
    what: "what it takes to build the whole package (about 350 MB in all)",
  },
  everything: { workspaces: [], what: "the build and test tools (about 1.1 GB in all)" },
};

const { workspaces, what } = SETS[process.argv[2]];
const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const locked = read("package-lock.json").packages;

/** Returns the paths of the installed packages, unless the install is unfinished or out of date. */
function soundInstall() {
  // The versions come from the packages, since `npm install --package-lock-only` rewrites the record.
  const isCurrent = (path) =>
    !locked[path]?.version || locked[path].version === read(`${path}/package.json`).version;
  try {
    const paths = Object.keys(read(INSTALL_RECORD).packages);
    return paths.every(isCurrent) ? paths : undefined;
  } catch {
    return undefined;
  }
}

/** npm installs a package with all that it depends on, so only the listed ones are looked for. */
function isComplete() {
  const installed = new Set(soundInstall());
  return (workspaces.length > 0 ? workspaces : [""])
    .flatMap((path) =>
      Object.keys({ ...locked[path].dependencies, ...locked[path].devDependencies }),
    )
    .every((name) => installed.has(`node_modules/${name}`));
}

function install() {
  console.error(`Installing ${what}. Later runs skip this.`);
  // `npm ci` first empties node_modules, under any command that is using it, so it is only for an
  // install that cannot be trusted. `npm install` adds what is missing, from the same lock file.
  const command = soundInstall() ? ["install", "--no-save"] : ["ci"];
  // npm writes this file last, so without it the next run knows that this one was interrupted.
  rmSync(INSTALL_RECORD, { force: true });
  runNpm(...command, "--include=dev", ...workspaces.map((path) => `--workspace=${path}`));
  if (!isComplete()) fail("package.json and package-lock.json disagree. Run npm install.");
}

if (!isComplete() || !hasNodeOnPath()) {
  await whileLocked(".build/install.lock", () => {
    // The command that held the lock may have installed the same packages.
    if (!isComplete()) install();
    putNodeOnPath();
  });
}
