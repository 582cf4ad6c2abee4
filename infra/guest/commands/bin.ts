#!/usr/bin/env node
import { version } from "../../../package.json";
import { quoted, wrongCall } from "../../../shared/errors.ts";
import { exitWith } from "../../exit.ts";
import { requireNode } from "../../require-node.ts";
import { print } from "../print.ts";
import { openStandardStreams } from "../standard-streams.ts";
import { stopBackgroundCompilers } from "../v8.ts";

const UNREACHABLE = 3;

const USAGE = `Usage: bootseal-guest COMMAND [--help]

  fetch   fetch this machine's data, verify it, and write it to a folder
  status  show what this machine applied, and who vouched for it
  report  tell the broker how provisioning ended
  sync    bring SSH keys and the admin's password in line with the record
  azure   turn Azure's provisioning data into Ignition configs
  verify  judge recorded replies, to test this build
  boot    what an image's cloud-init or dracut glue runs

Exit 0 is success, 1 a refusal, 2 a wrong call, and 3 a broker out of reach.`;

// A command loads only its own modules, since some of them compile patterns as they load.
const COMMANDS = new Map<string, (args: string[]) => Promise<void> | void>([
  ["fetch", async (args) => (await import("./fetch.ts")).runFetch(args)],
  ["status", async (args) => (await import("./status.ts")).runStatus(args)],
  ["report", async (args) => (await import("./report.ts")).runReport(args)],
  ["sync", async (args) => (await import("./sync.ts")).runSync(args)],
  ["azure", async (args) => (await import("./azure.ts")).runAzure(args)],
  ["verify", async (args) => (await import("./verify.ts")).runVerify(args)],
  ["boot", async (args) => (await import("./boot.ts")).runBoot(args)],
  ["--help", () => print(USAGE)],
  ["-h", () => print(USAGE)],
  ["--version", () => print(version)],
]);

async function run([name = "", ...args]: string[]): Promise<void> {
  const command = COMMANDS.get(name);
  if (command) return command(args);
  const fault = name ? `unknown command ${quoted(name)}` : "give a command";
  throw wrongCall(`${fault}; see bootseal-guest --help`);
}

// Both of these end the process at once. Node cannot close a tunnel that a proxy has refused or left
// half made, and would wait for it for ever.
function fail(error: unknown): void {
  exitWith("bootseal-guest", error, { unreachable: UNREACHABLE });
  process.exit();
}

function succeed(): void {
  process.exit(0);
}

requireNode();
openStandardStreams();
stopBackgroundCompilers();
// A boot goes on when the agent exits 0, so only a command that has run to its end may set that
// status.
process.exitCode = 1;
// A program with nothing left to wait for ends quietly, even in the middle of a command.
process.once("beforeExit", () => fail("the command stopped before its work was done"));
run(process.argv.slice(2)).then(succeed, fail);
