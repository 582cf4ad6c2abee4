import { mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { folderOf } from "./catalog.ts";
import { ROOT, run } from "./process.ts";

/** A project that has these files, and depends on the built package. */
export async function consumerOf(files) {
  const cwd = await folderOf({ "package.json": '{ "type": "module" }', ...files });
  await mkdir(join(cwd, "node_modules"));
  await symlink(ROOT, join(cwd, "node_modules/bootseal"));
  return cwd;
}

export function typeCheck(cwd, file) {
  const types = ["--types", "node", "--typeRoots", join(ROOT, "node_modules/@types")];
  const tsc = join(ROOT, "node_modules/.bin/tsc");
  return run([tsc, "--noEmit", "--strict", "--module", "nodenext", ...types, file], { cwd });
}
