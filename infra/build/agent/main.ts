// Compiles the agent for each CPU into the cache, from where `npm run build` takes it into dist/.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, openSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "./compile.ts";
import { toolchainNotices } from "./notices.ts";
import { compiledFolder } from "./source.ts";
import { installToolchain } from "./toolchain.ts";

/** Waits for any other build. The kernel drops the lock when this process ends, however it ends. */
function lockCache(): void {
  mkdirSync(".cache", { recursive: true });
  execFileSync("flock", ["0"], { stdio: [openSync(".cache/agent.lock", "w"), 2, 2] });
}

const folder = compiledFolder();
if (!existsSync(folder)) lockCache();
// The build that held the lock may have made these very programs.
if (!existsSync(folder)) {
  const toolchain = installToolchain();
  const draft = ".cache/agent.partial";
  mkdirSync(draft, { recursive: true });
  for (const cpu of ["x64", "arm64"] as const) {
    console.error(`Compiling the agent for ${cpu}.`);
    compile(toolchain, cpu, join(draft, `bootseal-guest-linux-${cpu}`));
  }
  writeFileSync(join(draft, "NATIVE-NOTICES.txt"), toolchainNotices(toolchain));
  renameSync(draft, folder);
}
