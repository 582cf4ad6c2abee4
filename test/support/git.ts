import { folderOf } from "./catalog.ts";
import { outputOf } from "./process.ts";

export const git = (cwd, ...args) => outputOf(["git", ...args], { cwd });

export async function repositoryOf(files = {}) {
  const cwd = await folderOf(files);
  await git(cwd, "init");
  return cwd;
}

/** Lists what `git add -A` stages, except .gitignore files. It makes the repository if needed. */
export async function staged(cwd) {
  await git(cwd, "init");
  await git(cwd, "add", "-A");
  const paths = (await git(cwd, "ls-files", "-z")).split("\0");
  return paths.filter((path) => path && !path.endsWith(".gitignore"));
}
