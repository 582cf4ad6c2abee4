import { spawnSync } from "node:child_process";

/** npm's own list of what it has installed. */
export const INSTALL_RECORD = "node_modules/.package-lock.json";
export const NEEDED_NODE = 24;

export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Runs npm. Its output goes to standard error, since a command's own may be piped. */
export function runNpm(...args) {
  const { npm_node_execpath: node, npm_execpath: npm } = process.env;
  const options = [
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    // On an old Node, npm warns of each package's engine, though they will run on the pinned one.
    "--loglevel=error",
    // The npm that started this passes its options on, as in `npm pack --dry-run`.
    "--no-dry-run",
    // Node, esbuild and other programs come as optional packages, one for each system.
    "--include=optional",
  ];
  if (spawnSync(node, [npm, ...options, ...args], { stdio: ["ignore", 2, 2] }).status !== 0)
    fail("The install did not finish. Run the same command again to retry.");
}

/** npm has put node_modules/.bin first on the PATH, where the pinned Node is on Linux. */
export function hasNodeOnPath() {
  const { stdout } = spawnSync("node", ["--version"], { encoding: "utf8" });
  return Number.parseInt(stdout.slice(1), 10) >= NEEDED_NODE;
}

/**
 * The pinned Node of each CPU has a program named `node`. When npm 10 skips the other CPU's package,
 * it removes the link to this one's too, so the link is made again. The `dependencies` script in
 * package.json does the same after an install of the user's own.
 */
export function putNodeOnPath() {
  if (hasNodeOnPath()) return;
  runNpm("rebuild", `node-linux-${process.arch}`, "--silent");
  if (hasNodeOnPath()) return;
  fail(
    `No pinned Node fits this system. Install Node ${NEEDED_NODE} or later; this is Node ${process.versions.node}.`,
  );
}
