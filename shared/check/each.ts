import { type Condition, type Layer, OPEN_MANIFEST } from "../catalog/catalog.ts";
import { quoted } from "../errors.ts";
import { formatBytes, limits } from "../limits.ts";
import type { LayerChecks } from "../provisioners/provisioner.ts";
import { LABEL_PREFIX } from "../selector/selector.ts";
import { isError, type Problem, problemWith, SourceFile } from "../source-file.ts";
import { refuseEncodedPlaceholders, refuseFixedHashes } from "../values/encoded.ts";
import { fill } from "../values/fill.ts";
import { isPlaceholder, piecesOf } from "../values/placeholders.ts";
import { Overfilled } from "../values/row-values.ts";
import { shapeOf } from "../values/shape.ts";
import { type Form, readForm } from "../values/slots.ts";
import type { TableRow, Tables } from "../values/tables.ts";
import {
  type CheckedLayer,
  checkFile,
  checkFiles,
  layerTooLarge,
  type NamedContent,
  type OpenedLayer,
  sizeOfAll,
  sourcesOf,
  takeProblems,
} from "./layer.ts";
import { nameForRow } from "./rows.ts";

export interface FilledLayer extends CheckedLayer {
  /** Whether no earlier row has values of the same shape. */
  isSample?: boolean;
}

// These two bound the work of a catalog's check, which reads a layer once for each row.
const MOST_FILLED_LAYERS = 20_000;
const MOST_FILLED_BYTES = 2 * limits.catalogBytes;
// A slow validator reads at most this many rows of one layer.
const MOST_SAMPLES = 8;
// Past this many problems in one layer, its remaining rows would only repeat them.
const MOST_PROBLEMS = 20_000;

/**
 * Fills a layer that has `each` with one row after another, and checks each result as any layer.
 */
export async function* checkEachRow(
  opened: OpenedLayer,
  checks: LayerChecks[],
): AsyncGenerator<FilledLayer> {
  const { name, manifestFile } = opened;
  const label = manifestFile?.each?.label ?? "";
  const rows = rowsOf(opened);
  const forms = new Map<string, Form>();
  for (const [file, source] of opened.files) {
    const form = formOf(file, source);
    if (!form) continue;
    if (rows[0]) await refuseEncodedPlaceholders(form, rows[0][1]);
    refuseFixedHashes(form);
    forms.set(file, form);
  }
  let problems = takeProblems([manifestFile?.source, ...opened.files.map(([, it]) => it)]);
  if (rows.length === 0) yield { layer: { name, ...OPEN_MANIFEST, files: [] }, problems };

  const shapes = new Set<string>();
  let problemCount = 0;
  for (const [rowName, values] of rows) {
    const row = { label, name: rowName };
    const filled = fillFiles(nameForRow(name, row), forms, values);
    const sources = sourcesOf(filled.name, filled.files);
    const checked = await checkFiles({ ...opened, name: filled.name, files: sources }, checks);
    const { files, ...manifest } = checked.layer;
    const layer: Layer = {
      ...manifest,
      name,
      match: onlyRow(manifest.match, label, rowName),
      row,
      files,
    };
    problems = problems.concat(filled.problems, checked.problems);
    const known = shapes.size;
    if (known < MOST_SAMPLES) shapes.add(shapeOf(forms.values(), values));
    yield { layer, problems, isSample: shapes.size > known };
    problemCount += problems.length;
    if (problemCount > MOST_PROBLEMS && problems.some(isError)) return;
    problems = [];
  }
}

/**
 * Makes a function to call with each layer, which returns an error once there is too much to fill.
 */
export function refuseTooManyRows(): (layer: OpenedLayer) => Problem | undefined {
  let [count, size] = [0, 0];
  return (layer) => {
    const { length } = rowsOf(layer);
    count += length;
    for (const [, { text }] of layer.files) size += length * text.length;
    if (count <= MOST_FILLED_LAYERS && size <= MOST_FILLED_BYTES) return undefined;
    const message = `counted once for each row, the layers with each pass the limit of ${MOST_FILLED_LAYERS} layers or ${formatBytes(MOST_FILLED_BYTES)}`;
    return problemWith(
      layer.name,
      message,
      "join some, and move what all rows share to a layer without each",
    );
  };
}

/**
 * Makes a function to call with each layer that lacks `each`, since its author may have forgotten
 * it.
 */
export function warnOfUnfilled(tables: Tables): (layer: OpenedLayer) => void {
  const labels = new Map<string | undefined, string>();
  for (const [label, table] of tables)
    for (const { values } of table.values())
      for (const name of values.keys()) labels.set(name, label);
  return ({ files }) => {
    for (const [, source] of labels.size > 0 ? files : []) {
      const found = piecesOf(source.text)
        .filter(isPlaceholder)
        .find(({ name }) => labels.has(name));
      if (!found) continue;
      const message = `this layer has no each, so nothing fills ${quoted(found.name ?? "")}`;
      source.warn(found.offset, message, `add each: ${labels.get(found.name)} to layer.yaml`);
    }
  };
}

/** The rows of a layer's table, less those that its own `match` leaves out. */
function rowsOf({ manifestFile }: OpenedLayer): [name: string, TableRow][] {
  const { label, table } = manifestFile?.each ?? {};
  if (!table) return [];
  const own = manifestFile?.manifest.match.find(({ field }) => field === LABEL_PREFIX + label);
  // Sorting keeps the order of values.yaml out of the revision.
  const names = (own?.anyOf ?? [...table.keys()]).toSorted();
  return names.filter((name) => table.has(name)).map((name) => [name, table.get(name) as TableRow]);
}

function onlyRow(match: Condition[], label: string, row: string): Condition[] {
  const field = LABEL_PREFIX + label;
  return [...match.filter((it) => it.field !== field), { field, anyOf: [row] }];
}

/**
 * Reads a file for filling, and reports its problems to `source`. The file's kind is found with its
 * placeholders blanked out, so that no value can change it.
 */
function formOf(name: string, source: SourceFile): Form | undefined {
  if (source.failed) return undefined;
  const blanked = piecesOf(source.text).map((it) => (isPlaceholder(it) ? "x" : it));
  const trial = checkFile(name, new SourceFile(source.path, blanked.join("")));
  if (!trial.compiled) source.problems.push(...trial.source.problems);
  const form = trial.compiled && readForm(source, trial.compiled);
  return source.failed ? undefined : form;
}

/** A file that cannot be filled is left out, since checking half of it would add false problems. */
function fillFiles(
  name: string,
  forms: Map<string, Form>,
  row: TableRow,
): { name: string; files: NamedContent[]; problems: Problem[] } {
  const files: NamedContent[] = [];
  const problems: Problem[] = [];
  let size = 0;
  try {
    for (const [file, form] of forms) {
      const faults = new SourceFile(`${name}/${file}`, form.source.text);
      const entry: NamedContent = [file, fill(form, row, faults)];
      size += sizeOfAll([entry]);
      if (size > limits.layerBytes) throw new Overfilled();
      if (!faults.failed) files.push(entry);
      problems.push(...faults.problems);
    }
  } catch (error) {
    if (!(error instanceof Overfilled)) throw error;
    return { name, files: [], problems: [layerTooLarge(name)] };
  }
  return { name, files, problems };
}
