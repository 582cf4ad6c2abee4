#!/usr/bin/env node
import { once } from "node:events";
import { version } from "../../../package.json";
import { failed, quoted, wrongCall } from "../../../shared/errors.ts";
import { exitWith } from "../../exit.ts";
import { requireNode } from "../../require-node.ts";
import { runAzure } from "./azure.ts";
import { runBoot } from "./boot.ts";
import { runFetch } from "./fetch.ts";
import { runReport } from "./report.ts";
import { runStatus } from "./status.ts";

const UNREACHABLE = 3;

const USAGE = `Usage: bootseal-guest COMMAND [--help]

  fetch   fetch this machine's data, verify it, and write it to a folder
  status  show what this machine applied, and who vouched for it
  report  tell the broker how provisioning ended
  azure   turn Azure's provisioning data into Ignition configs
  boot    what an image's cloud-init or dracut glue runs

Exit 0 is success, 1 a refusal, 2 a wrong call, and 3 a broker out of reach.`;

const COMMANDS = new Map<string, (args: string[]) => Promise<void> | void>([
  ["fetch", runFetch],
  ["status", runStatus],
  ["report", runReport],
  ["azure", runAzure],
  ["boot", runBoot],
  ["--help", () => console.log(USAGE)],
  ["-h", () => console.log(USAGE)],
  ["--version", () => console.log(version)],
]);

async function run([name = "", ...args]: string[]): Promise<void> {
  const command = COMMANDS.get(name);
  if (command) return command(args);
  const fault = name ? `unknown command ${quoted(name)}` : "give a command";
  throw wrongCall(`${fault}; see bootseal-guest --help`);
}

/**
 * Rejects when Node has nothing left to wait for. Node would otherwise end quietly then, even in
 * the middle of a command.
 */
async function stall(): Promise<never> {
  await once(process, "beforeExit");
  throw failed("the command stopped before its work was done");
}

function fail(error: unknown): void {
  exitWith("bootseal-guest", error, { unreachable: UNREACHABLE });
}

requireNode();
// A boot goes on when the agent exits 0, so only a command that has run to its end may set that
// status.
process.exitCode = 1;
process.stdout.on("error", (error) => fail(`cannot print the result: ${error.message}`));
Promise.race([run(process.argv.slice(2)), stall()]).then(() => {
  if (!process.stdout.errored) process.exitCode = 0;
}, fail);
