import { realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { ROOT, run } from "../support/process.ts";
import { makeProject } from "../support/project.ts";
import { scratchFolder } from "../support/scratch.ts";

/** The two folders from which a broker is deployed. */
export const ORIGINS = { "the checkout": async () => ROOT, "a new project": makeProject };

/** The folder that install-tools.sh has filled. This throws if it has not. */
export const toolsFolder = () => realpathSync(join(ROOT, ".cache/deploy-tools/env"));

/** Runs a program that install-tools.sh has installed. */
export async function runTool([name, ...args], cwd) {
  const prefix = toolsFolder();
  const env = {
    PATH: join(prefix, "bin") + delimiter + process.env.PATH,
    HOME: await scratchFolder("home"),
    CONDA_PREFIX: prefix,
    DOTNET_ROOT: join(prefix, "lib/dotnet"),
    DOTNET_CLI_TELEMETRY_OPTOUT: "1",
  };
  return run([join(prefix, "bin", name), ...args], { cwd, env });
}
