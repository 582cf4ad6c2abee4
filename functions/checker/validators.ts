import { type Catalog, type Layer, pathOf } from "../../shared/catalog/catalog.ts";
import { gatherRows, namedForRow } from "../../shared/check/rows.ts";
import { PROVISIONERS } from "../../shared/provisioners/all.ts";
import type { Validator } from "../../shared/provisioners/provisioner.ts";
import { type Problem, SourceFile } from "../../shared/source-file.ts";
import { type Excuse, judge } from "./validator-process.ts";

export interface ValidatorRun {
  name: string;
  status: "ran" | "no files" | "skipped" | "no checker" | Excuse;
  files: number;
}

interface Validation {
  runs: ValidatorRun[];
  problems: Problem[];
}

type Sources = ReadonlyMap<string, Uint8Array>;

const MOST_LINES_READ = 200;
const VALIDATORS = PROVISIONERS.flatMap(({ validators }) => validators);

export function skippedValidators(): ValidatorRun[] {
  const programs = VALIDATORS.filter(({ commands }) => commands.length > 0);
  return programs.map(({ name }) => ({ name, status: "skipped", files: 0 }));
}

async function runValidators(
  catalog: Catalog,
  sources: Sources,
  validators: Validator[],
): Promise<Validation> {
  const runs: ValidatorRun[] = [];
  let problems: Problem[] = [];
  for (const validator of validators) {
    const { found = [], ...run } = await runValidator(validator, catalog, sources);
    if (validator.commands.length > 0 || run.status !== "no files")
      runs.push({ name: validator.name, ...run });
    problems = problems.concat(found);
  }
  return { runs, problems: problems.sort((a, b) => a.file.localeCompare(b.file)) };
}

/** Filling keeps a file's lines, so a row's faults are placed in the file as it was written. */
async function validateEveryRow(
  catalog: Catalog,
  sources: Sources,
  validators: Validator[],
): Promise<Validation> {
  const byRow = new Map<string, Uint8Array>();
  for (const layer of catalog.layers) {
    for (const file of layer.files) {
      const source = sources.get(pathOf(layer, file));
      if (source) byRow.set(pathOf(namedForRow(layer), file), source);
    }
  }
  const layers = catalog.layers.map(namedForRow);
  const { runs, problems } = await runValidators({ ...catalog, layers }, byRow, validators);
  return { runs, problems: gatherRows(problems, catalog.layers) };
}

/** The validators of syntax are quick enough for every row of a table. */
export function validateSyntax(catalog: Catalog, sources: Sources): Promise<Validation> {
  return validateEveryRow(
    catalog,
    sources,
    VALIDATORS.filter(({ isSyntaxOnly }) => isSyntaxOnly),
  );
}

/** Runs every validator. Those that judge more than syntax get only the `samples` of a table. */
export async function validateSamples(
  catalog: Catalog,
  sources: Sources,
  samples: Set<Layer>,
): Promise<Validation> {
  const sampled = { ...catalog, layers: catalog.layers.filter((it) => !it.row || samples.has(it)) };
  const results = [];
  for (const validator of VALIDATORS)
    results.push(
      await validateEveryRow(validator.isSyntaxOnly ? catalog : sampled, sources, [validator]),
    );
  const problems = results
    .flatMap((it) => it.problems)
    .sort((a, b) => a.file.localeCompare(b.file));
  return { runs: results.flatMap(({ runs }) => runs), problems };
}

async function runValidator(
  validator: Validator,
  { layers }: Catalog,
  sources: Sources,
): Promise<Omit<ValidatorRun, "name"> & { found?: Problem[] }> {
  const subjects = layers.flatMap((layer) =>
    validator.subjectsOf(layer).map((subject) => ({ ...subject, layer })),
  );
  if (subjects.length === 0) return { status: "no files", files: 0 };
  if (validator.commands.length === 0) return { status: "no checker", files: 0 };
  const outputs = await judge(validator, [...new Set(subjects.map(({ text }) => text))]);
  if (typeof outputs === "string") return { status: outputs, files: 0 };

  const found = new Map<string, Problem>();
  for (const { layer, text, read } of subjects) {
    const lines = outputs.get(text)?.slice(0, MOST_LINES_READ) ?? [];
    const findings = lines.flatMap((line) => read(line) ?? []);
    for (const { name, offsetIn, severity, message, fix } of findings) {
      const path = `${layer.name}/${name}`;
      const source = new SourceFile(path, sources.get(path) ?? "");
      const report = severity === "error" ? "error" : "warn";
      source[report](offsetIn(source.text), `${validator.name}: ${message}`, fix);
      for (const problem of source.problems) {
        const key = `${path}:${problem.line}:${message}`;
        if (!found.has(key)) found.set(key, problem);
      }
    }
  }
  return { status: "ran", files: subjects.length, found: [...found.values()] };
}
