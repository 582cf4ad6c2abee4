import type { Command } from "commander";
import { checkCatalogFolder } from "../../../functions/checker/check-folder.ts";
import { isError } from "../../../shared/source-file.ts";
import { problemLines } from "../catalog-folder.ts";
import { type JsonOption, jsonOption } from "../options.ts";
import { counted, printResult, shortRevision } from "../output.ts";

export function addTo(program: Command): void {
  program
    .command("check")
    .description("report every problem in a catalog, each with its file, line and fix")
    .argument("[dir]", "the catalog", "catalog")
    .option("--no-validators", "do not run outside programs, such as cloud-init schema")
    .option("--strict", "fail on warnings too")
    .addOption(jsonOption())
    .action(check);
}

async function check(
  folder: string,
  options: JsonOption & { validators: boolean; strict?: boolean },
): Promise<void> {
  const { ok, revision, layers, problems, validators, sampled } = await checkCatalogFolder(
    folder,
    options,
  );
  const errors = problems.filter(isError).length;
  const tally = `${counted(errors, "error")}, ${counted(problems.length - errors, "warning")}`;

  printResult(options, { ok, revision, layers, problems, validators }, () => [
    ...problems.flatMap((problem) => problemLines(folder, problem)),
    ...validators.map(
      ({ name, status, files }) =>
        `${name}: ${status === "ran" ? `ran on ${counted(files, "file")}` : `not run (${status})`}`,
    ),
    ...(sampled
      ? [
          `Schema validators get ${sampled.layers} of the ${sampled.of} filled layers: a row for each shape of values.`,
        ]
      : []),
    revision
      ? `${counted(layers ?? 0, "layer")}, revision ${shortRevision(revision)}: ${tally}`
      : tally,
  ]);
  if (!ok) process.exitCode = 1;
}
