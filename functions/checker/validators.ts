import type { Catalog, Layer } from "../../shared/catalog/catalog.ts";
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

/** The validators of syntax are quick enough for every row of a table. */
export function validateSyntax({ layers }: Catalog, sources: Sources): Promise<Validation> {
  const validators = VALIDATORS.filter(({ isSyntaxOnly }) => isSyntaxOnly);
  return runValidators(validators, () => layers, sources);
}

/** Runs every validator. Those that judge more than syntax get only the `samples` of a table. */
export function validateSamples(
  { layers }: Catalog,
  sources: Sources,
  samples: Set<Layer>,
): Promise<Validation> {
  const sampled = layers.filter((it) => !it.row || samples.has(it));
  return runValidators(
    VALIDATORS,
    ({ isSyntaxOnly }) => (isSyntaxOnly ? layers : sampled),
    sources,
  );
}

async function runValidators(
  validators: Validator[],
  layersFor: (validator: Validator) => Layer[],
  sources: Sources,
): Promise<Validation> {
  const runs: ValidatorRun[] = [];
  let problems: Problem[] = [];
  for (const validator of validators) {
    const layers = layersFor(validator);
    const { found = [], ...run } = await runValidator(validator, layers, sources);
    if (validator.commands.length > 0 || run.status !== "no files")
      runs.push({ name: validator.name, ...run });
    problems = problems.concat(gatherRows(found.sort(byFile), layers));
  }
  return { runs, problems: problems.sort(byFile) };
}

function byFile(a: Problem, b: Problem): number {
  return a.file.localeCompare(b.file);
}

async function runValidator(
  validator: Validator,
  layers: Layer[],
  sources: Sources,
): Promise<Omit<ValidatorRun, "name"> & { found?: Problem[] }> {
  const subjects = layers.flatMap((layer) =>
    validator.subjectsOf(namedForRow(layer)).map((subject) => ({ ...subject, layer })),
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
      const path = `${namedForRow(layer).name}/${name}`;
      // Filling keeps a file's lines, so a row's faults are placed in the file as it was written.
      const source = new SourceFile(path, sources.get(`${layer.name}/${name}`) ?? "");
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
