import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

const PACKAGES = "infra/build/agent/toolchain";
/** scriptc links with zig, which also supplies musl. Zig 0.15 fails on a duplicate `strcmp`. */
export const ZIG_VERSION = "0.13.0";

/** Installs scriptc from npm and zig from conda-forge, once, and returns the folder that has them. */
export function installToolchain(): string {
  const pins = readFileSync(join(PACKAGES, "package-lock.json"), "utf8") + ZIG_VERSION;
  mkdirSync(".cache", { recursive: true });
  const folder = join(
    realpathSync(".cache"),
    `agent-toolchain.${hash("sha256", pins).slice(0, 12)}`,
  );
  const mark = join(folder, "installed");
  if (existsSync(mark)) return folder;

  console.error(`Installing the compiler in ${folder}. This needs npm, and micromamba for zig.`);
  rmSync(folder, { recursive: true, force: true });
  cpSync(PACKAGES, folder, { recursive: true });
  const run = (program: string, ...args: string[]): unknown =>
    execFileSync(program, args, { cwd: folder, stdio: ["ignore", 2, 2] });
  const channel = ["--override-channels", "--channel", "conda-forge"];
  run("micromamba", "create", "-yq", ...channel, "-p", join(folder, "zig"), `zig=${ZIG_VERSION}`);
  run("npm", "ci", "--ignore-scripts", "--loglevel=error");
  writeFileSync(mark, "");
  return folder;
}

/** Returns the folder of scriptc's precompiled runtime for `x64` or `arm64`. */
export function runtimePack(toolchain: string, cpu: string): string {
  return join(toolchain, `node_modules/@scriptc/runtime-linux-${cpu}-musl`);
}
