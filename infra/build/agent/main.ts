// Compiles the agent for each CPU into the cache, from where `npm run build` takes it into dist/.
import { existsSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "./compile.ts";
import { toolchainNotices } from "./notices.ts";
import { compiledFolder } from "./source.ts";
import { installToolchain } from "./toolchain.ts";

const folder = compiledFolder();
if (!existsSync(folder)) {
  const toolchain = installToolchain();
  const draft = mkdtempSync(`${folder}.partial-`);
  try {
    for (const cpu of ["x64", "arm64"] as const) {
      console.error(`Compiling the agent for ${cpu}.`);
      compile(toolchain, cpu, join(draft, `bootseal-guest-linux-${cpu}`));
    }
    writeFileSync(join(draft, "NATIVE-NOTICES.txt"), toolchainNotices(toolchain));
    renameSync(draft, folder);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
