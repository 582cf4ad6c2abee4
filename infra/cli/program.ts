import { Command, CommanderError } from "commander";
import { description, version } from "../../package.json";
import { exitWith } from "../exit.ts";
import { addAzureZip } from "./commands/azure-zip.ts";
import { addBackupCommands } from "./commands/backup.ts";
import { addChannelCommands } from "./commands/channels.ts";
import { addCheck } from "./commands/check.ts";
import { addDiff } from "./commands/diff.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addExplain } from "./commands/explain.ts";
import { addInit } from "./commands/init.ts";
import { addInstallGuest } from "./commands/install-guest.ts";
import { addInstanceCommands } from "./commands/instance.ts";
import { addKeysCommands } from "./commands/keys.ts";
import { addPublish } from "./commands/publish.ts";
import { addRender } from "./commands/render.ts";
import { addReport } from "./commands/report.ts";
import { addSeedDisk } from "./commands/seed-disk.ts";
import { addServe } from "./commands/serve.ts";
import { addVerify } from "./commands/verify.ts";

const COMMANDS = [
  addInit,
  addServe,
  addCheck,
  addRender,
  addExplain,
  addVerify,
  addPublish,
  addChannelCommands,
  addKeysCommands,
  addInstanceCommands,
  addInstallGuest,
  addDiff,
  addReport,
  addAzureZip,
  addDoctor,
  addBackupCommands,
  addSeedDisk,
];

export async function run(): Promise<void> {
  // A reader such as head may stop listening.
  process.stdout.on("error", (error: NodeJS.ErrnoException) =>
    process.exit(error.code === "EPIPE" ? undefined : 1),
  );
  const program = new Command("bootseal").description(description).version(version).exitOverride();
  for (const add of COMMANDS) add(program);
  try {
    await program.parseAsync();
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else exitWith("bootseal", error);
  }
}
