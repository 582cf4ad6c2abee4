import type { Command } from "commander";
import { toBytes } from "../../../shared/bytes.ts";
import { type Catalog, distinctLayers } from "../../../shared/catalog/catalog.ts";
import type { Samples } from "../../../shared/check/catalog.ts";
import { gatherRows, namedForRow } from "../../../shared/check/rows.ts";
import { isError } from "../../../shared/source-file.ts";
import { encodeRevision } from "../../../shared/store/revisions.ts";
import { checkFolder, problemLines } from "../catalog-folder.ts";
import { type JsonOption, jsonOption } from "../options.ts";
import { counted, printResult, shortRevision } from "../output.ts";
import { runValidators, skippedValidators } from "../validators.ts";

export function addTo(program: Command): void {
  program
    .command("check")
    .description("report every problem in a catalog, each with its file, line and fix")
    .argument("[dir]", "the catalog", "catalog")
    .option("--no-validators", "do not run cloud-init schema and ignition-validate")
    .option("--strict", "fail on warnings too")
    .addOption(jsonOption())
    .action(check);
}

async function check(
  folder: string,
  options: JsonOption & { validators: boolean; strict?: boolean },
): Promise<void> {
  const { files, catalog, samples = new Map(), problems: own } = await checkFolder(folder);
  const outside =
    catalog && options.validators ? await validate(catalog, files, samples) : undefined;
  const problems = own.concat(outside?.problems ?? []);
  const validators = outside?.runs ?? skippedValidators();
  const errors = problems.filter(isError).length;
  const ok = (options.strict ? problems.length : errors) === 0;
  const revision = catalog && ok ? (await encodeRevision(catalog)).digest : undefined;
  const layers = catalog && distinctLayers(catalog.layers).length;
  const filled = catalog?.layers.filter(({ row }) => row).length ?? 0;
  const isSampled = filled > samples.size && validators.some(({ status }) => status === "ran");
  const tally = `${counted(errors, "error")}, ${counted(problems.length - errors, "warning")}`;

  printResult(options, { ok, revision, layers, problems, validators }, () => [
    ...problems.flatMap((problem) => problemLines(folder, problem)),
    ...validators.map(
      ({ name, status, files }) =>
        `${name}: ${status === "ran" ? `ran on ${counted(files, "file")}` : `not run (${status})`}`,
    ),
    ...(isSampled
      ? [
          `Of the ${filled} filled layers, those programs saw ${samples.size}: a row for each shape of values.`,
        ]
      : []),
    revision
      ? `${counted(layers ?? 0, "layer")}, revision ${shortRevision(revision)}: ${tally}`
      : tally,
  ]);
  if (!ok) process.exitCode = 1;
}

/** The validators get the filled files of the sampled rows, in place of those with placeholders. */
async function validate(
  catalog: Catalog,
  files: Map<string, Uint8Array>,
  samples: Samples,
): ReturnType<typeof runValidators> {
  const layers = catalog.layers.filter((layer) => !layer.row || samples.has(layer));
  const sources = new Map(files);
  for (const [layer, filled] of samples)
    for (const [file, text] of filled)
      sources.set(`${namedForRow(layer).name}/${file}`, toBytes(text));
  const { problems, ...rest } = await runValidators(
    { ...catalog, layers: layers.map(namedForRow) },
    sources,
  );
  return { ...rest, problems: gatherRows(problems, layers) };
}
