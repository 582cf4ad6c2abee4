import { existsSync } from "node:fs";
import { chmod, cp, mkdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { outputOf, ROOT, run, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

// This is the npm that comes with Node 20.
const PACKAGES = [`node-linux-${process.arch}@20.20.2`, "npm@10.9.4"];
const NOBODY = 65534;
const INSTALL_MS = 10 * 60_000;
export const isRoot = process.getuid() === 0;

/** Commands that commit everything in a folder, and clone it to the folder `$1`. */
export const COMMIT_AND_CLONE = `git init -q && git add -A &&
  git -c user.name=test -c user.email=test@example.com commit --no-gpg-sign -qm Begin &&
  git clone -q . "$1"`;

/** A user who is not root, has an empty home folder, and has only Node 20 and its npm. */
export async function newcomer() {
  const home = await scratchFolder("home");
  const tools = join(home, "tools");
  await outputOf([
    "npm",
    "install",
    "--prefix",
    tools,
    "--prefer-offline",
    "--no-audit",
    ...PACKAGES,
  ]);
  await mkdir(join(home, "tmp"));
  await chmod(tmpdir(), 0o711);

  const registry = (await outputOf(["npm", "config", "get", "registry"])).trim();
  const env = {
    // These came from the npm that is running the tests.
    ...Object.fromEntries(
      Object.keys(process.env)
        .filter((name) => /^(npm_|NODE(_ENV)?$|INIT_CWD|XDG_)/.test(name))
        .map((name) => [name, undefined]),
    ),
    HOME: home,
    TMPDIR: join(home, "tmp"),
    PATH: `${tools}/node_modules/.bin:/usr/bin:/bin`,
    npm_config_registry: registry,
    npm_config_update_notifier: "false",
  };
  const asUser = isRoot
    ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups", "--pdeathsig=keep"]
    : [];
  const shell = (script, args = []) => [
    ...asUser,
    "bash",
    "-eo",
    "pipefail",
    "-c",
    script,
    "-",
    ...args,
  ];

  const user = {
    home,
    env,
    shell,
    /** Gives the user the files that the test has put in their home folder. */
    async adopt() {
      if (isRoot) await outputOf(["chown", "-hR", `${NOBODY}:${NOBODY}`, home]);
    },
    /** Runs shell commands that must succeed. */
    async run(cwd, script, ...args) {
      const result = await run(shell(script, args), { cwd, env, timeoutMs: INSTALL_MS });
      if (result.code !== 0)
        throw new Error(`${script} exited with ${result.code}:\n${result.stdout}${result.stderr}`);
      return result;
    },
    start: (cwd, script, ready) => start(shell(script), ready, { cwd, env }),
    /** Returns a folder that has the checkout's files as a fresh clone would, with nothing built. */
    async checkout() {
      const copy = join(home, "bootseal");
      const listed = await outputOf(["git", "ls-files", "-z", "-co", "--exclude-standard"]);
      for (const path of listed.split("\0").filter((it) => it && existsSync(join(ROOT, it))))
        await cp(join(ROOT, path), join(copy, path));
      await user.adopt();
      return copy;
    },
  };
  await user.adopt();
  return user;
}
