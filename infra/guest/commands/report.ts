import * as z from "zod/mini";
import { wrongCall } from "../../../shared/errors.ts";
import { parseJson } from "../../../shared/parse.ts";
import { warn } from "../../exit.ts";
import { readText } from "../../files.ts";
import { REPORTER_FILE, reporterSchema, sendReport } from "../reporter.ts";
import { machineState, State } from "../state.ts";
import { parseArguments } from "./arguments.ts";

const USAGE = `Usage: bootseal-guest report --file FILE [--state DIR]

Sends a report, in JSON, to the broker whose reply this machine verified at boot.

  --file FILE  - is standard input
  --state DIR  where the boot kept its report token; default: ${machineState.folder}

Exit 0 means that it was delivered, that there is no broker to tell, or that it was
refused for good. After any other status, try again later.`;

const OPTIONS = { file: { type: "string" }, state: { type: "string" } } as const;
const REPORT_BYTES = 64 * 1024;

export async function runReport(args: string[]): Promise<void> {
  const options = parseArguments(args, OPTIONS, USAGE);
  if (!options) return;
  const { file, state = machineState.folder } = options;
  if (!file) throw wrongCall("report needs --file; see --help");
  // The broker is the judge of what a report may hold.
  const report = parseJson(z.unknown(), await readText(file, REPORT_BYTES), "invalid-file", file);
  const reporter = await new State(state).read(REPORTER_FILE, reporterSchema);
  const refusal = reporter && (await sendReport(report, reporter));
  if (refusal) warn(`giving up on the report: ${refusal}`);
}
