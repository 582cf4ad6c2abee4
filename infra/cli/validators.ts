import { type Catalog, pathOf } from "../../shared/catalog/catalog.ts";
import { gatherRows, namedForRow } from "../../shared/check/rows.ts";
import { BootsealError } from "../../shared/errors.ts";
import { PROVISIONERS } from "../../shared/provisioners/all.ts";
import type { Validator } from "../../shared/provisioners/provisioner.ts";
import { isError, type Problem, SourceFile } from "../../shared/source-file.ts";
import { loadCatalog, problemLines } from "./catalog-folder.ts";
import { counted, say } from "./output.ts";
import { type Excuse, judge } from "./validator-process.ts";

interface ValidatorRun {
  name: string;
  status: "ran" | "no files" | "skipped" | "no checker" | Excuse;
  files: number;
}

type Sources = ReadonlyMap<string, Uint8Array>;

const MOST_LINES_READ = 200;
const VALIDATORS = PROVISIONERS.flatMap(({ validators }) => validators);

export function skippedValidators(): ValidatorRun[] {
  const programs = VALIDATORS.filter(({ commands }) => commands.length > 0);
  return programs.map(({ name }) => ({ name, status: "skipped", files: 0 }));
}

export async function runValidators(
  catalog: Catalog,
  sources: Sources,
  validators = VALIDATORS,
): Promise<{ runs: ValidatorRun[]; problems: Problem[] }> {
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
export async function validateEveryRow(
  catalog: Catalog,
  sources: Sources,
  validators = VALIDATORS,
): ReturnType<typeof runValidators> {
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

/** Loads a catalog that guests will get, so it must also pass the installed syntax validators. */
export async function loadForGuests(folder: string): ReturnType<typeof loadCatalog> {
  const loaded = await loadCatalog(folder);
  const validators = VALIDATORS.filter(({ isSyntaxOnly }) => isSyntaxOnly);
  const { runs, problems } = await validateEveryRow(loaded.catalog, loaded.files, validators);
  say(
    ...problems.flatMap((problem) => problemLines(folder, problem)),
    ...runs.flatMap(({ name, status }) =>
      status === "ran" || status === "no files" ? [] : `${name}: not run (${status})`,
    ),
  );
  const errors = problems.filter(isError).length;
  if (errors === 0) return loaded;
  throw new BootsealError("invalid-catalog", `${folder} has ${counted(errors, "error")}`);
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
