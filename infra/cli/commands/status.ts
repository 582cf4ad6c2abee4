import type { Command } from "commander";
import {
  HEALTH_COLUMNS,
  type HealthText,
  healthOfChannels,
  healthText,
  STEPS_HEADING,
} from "../channel/health.ts";
import { type JsonOption, jsonOption } from "../options.ts";
import { printResult, table } from "../output.ts";

export function addTo(program: Command): void {
  program
    .command("status")
    .description("show how each channel's revision has booted, by image")
    .option("--channel <name>", "only this channel")
    .addOption(jsonOption())
    .action(async (options: JsonOption & { channel?: string }) => {
      const channels = await healthOfChannels(options.channel);
      printResult(options, { channels }, () =>
        channels.length === 0
          ? ["Nothing is published yet."]
          : channels.flatMap((it) => ["", ...linesOf(healthText(it))]).slice(1),
      );
      if (channels.some((it) => "error" in it)) process.exitCode = 1;
    });
}

function linesOf({ heading, rows, steps }: HealthText): string[] {
  const columns = HEALTH_COLUMNS.map((name) => name.toUpperCase());
  const body = [
    ...(rows.length > 0 ? table([columns, ...rows]) : []),
    ...(steps.length > 0 ? [STEPS_HEADING] : []),
    ...steps.map(({ step, where }) => `  ${where}: ${step}`),
  ];
  return [heading, ...body.map((line) => `  ${line}`)];
}
