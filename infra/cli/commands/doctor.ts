import { dirname } from "node:path";
import type { Command } from "commander";
import { failed } from "../../../shared/errors.ts";
import { parseLabelPairs, selectorFrom } from "../../../shared/selector/selector.ts";
import { brokerUrl } from "../api-client.ts";
import { loadCatalog } from "../catalog-folder.ts";
import { runChecks } from "../doctor/checks.ts";
import type { Finding } from "../doctor/finding.ts";
import { keyFolder, readTrust } from "../keys/key-folder.ts";
import { channelOption, type JsonOption, jsonOption, repeated } from "../options.ts";
import { counted, printLines, printResult } from "../output.ts";

interface DoctorOptions extends JsonOption {
  trust: string;
  channel: string;
  label?: string[];
  catalog?: string;
}

export function addTo(program: Command): void {
  program
    .command("doctor")
    .description("check a live broker, as a guest and as an operator would")
    .requiredOption("--trust <file>", "the trust.json that images pin")
    .addOption(channelOption())
    .option(
      "--label <name=value>",
      "ask for every image with this label; may be repeated",
      repeated,
    )
    .option("--catalog <dir>", "take the images from here, and not from the published revision")
    .addOption(jsonOption())
    .action(doctor);
}

async function doctor(options: DoctorOptions): Promise<void> {
  // The options are checked first, so that a mistake in them is not reported as the broker's fault.
  const url = brokerUrl();
  const labels = parseLabelPairs(options.label ?? []);
  const { channel } = selectorFrom({ channel: options.channel, labels });
  const trust = await readTrust(options.trust);
  const keys = keyFolder(dirname(options.trust));
  const images = options.catalog ? (await loadCatalog(options.catalog)).catalog.images : undefined;

  const findings: Finding[] = [];
  for await (const finding of runChecks({ trust, keys, channel, labels, images })) {
    findings.push(finding);
    if (!options.json) printLines(linesOf(finding));
  }
  const failures = findings.filter(({ status }) => status === "failure").length;
  printResult(options, { url, healthy: failures === 0, findings });
  if (failures > 0) throw failed(`${counted(failures, "check")} failed`);
}

function linesOf({ check, status, detail, fix }: Finding): string[] {
  return [`${status.padEnd(7)}  ${check}: ${detail}`, ...(fix ? [`         fix: ${fix}`] : [])];
}
