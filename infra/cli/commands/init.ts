import { existsSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { BootsealError } from "../../../shared/errors.ts";
import { packageFile } from "../../package-files.ts";
import { say } from "../output.ts";

export function addInit(program: Command): void {
  program
    .command("init")
    .description("make a starter catalog in DIR/catalog")
    .argument("[dir]", "where", ".")
    .action(async (folder: string) => {
      const catalog = join(folder, "catalog");
      if (existsSync(catalog))
        throw new BootsealError("failed", `${catalog} exists, and init overwrites nothing`);
      await cp(packageFile("infra/catalog"), catalog, { recursive: true });
      say(`Made ${catalog}. Try it with: bootseal serve --catalog ${catalog}`);
    });
}
