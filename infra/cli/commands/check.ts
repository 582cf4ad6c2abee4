import type { Command } from "commander";
import { type Catalog, distinctLayers, type Layer } from "../../../shared/catalog/catalog.ts";
import { PROVISIONERS } from "../../../shared/provisioners/all.ts";
import { isError } from "../../../shared/source-file.ts";
import { encodeRevision } from "../../../shared/store/revisions.ts";
import { checkFolder, problemLines } from "../catalog-folder.ts";
import { type JsonOption, jsonOption } from "../options.ts";
import { counted, printResult, shortRevision } from "../output.ts";
import { skippedValidators, validateEveryRow } from "../validators.ts";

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
  const { files, catalog, samples = new Set<Layer>(), problems: own } = await checkFolder(folder);
  const outside =
    catalog && options.validators ? await validate(catalog, files, samples) : undefined;
  const problems = own.concat(outside?.problems ?? []);
  const validators = outside?.runs ?? skippedValidators();
  const errors = problems.filter(isError).length;
  const ok = (options.strict ? problems.length : errors) === 0;
  const revision = catalog && ok ? (await encodeRevision(catalog)).digest : undefined;
  const layers = catalog && distinctLayers(catalog.layers).length;
  const filled = catalog?.layers.filter(({ row }) => row).length ?? 0;
  const isSampled = outside && filled > samples.size;
  const tally = `${counted(errors, "error")}, ${counted(problems.length - errors, "warning")}`;

  printResult(options, { ok, revision, layers, problems, validators }, () => [
    ...problems.flatMap((problem) => problemLines(folder, problem)),
    ...validators.map(
      ({ name, status, files }) =>
        `${name}: ${status === "ran" ? `ran on ${counted(files, "file")}` : `not run (${status})`}`,
    ),
    ...(isSampled
      ? [
          `Schema validators get ${samples.size} of the ${filled} filled layers: a row for each shape of values.`,
        ]
      : []),
    revision
      ? `${counted(layers ?? 0, "layer")}, revision ${shortRevision(revision)}: ${tally}`
      : tally,
  ]);
  if (!ok) process.exitCode = 1;
}

/** The validators of syntax are quick enough for every row of a table. The others get the samples. */
async function validate(
  catalog: Catalog,
  files: Map<string, Uint8Array>,
  samples: Set<Layer>,
): ReturnType<typeof validateEveryRow> {
  const sampled = { ...catalog, layers: catalog.layers.filter((it) => !it.row || samples.has(it)) };
  const results = [];
  for (const validator of PROVISIONERS.flatMap(({ validators }) => validators))
    results.push(
      await validateEveryRow(validator.isSyntaxOnly ? catalog : sampled, files, [validator]),
    );
  const problems = results
    .flatMap((it) => it.problems)
    .sort((a, b) => a.file.localeCompare(b.file));
  return { runs: results.flatMap(({ runs }) => runs), problems };
}
