import type { Layer, LayerFile } from "../../catalog/catalog.ts";
import { remembered } from "../../remembered.ts";
import { isMap, toYaml, type Value, type ValueMap } from "../../yaml/value.ts";
import { LONG, type Outliner, type Passages } from "../passages.ts";
import { asContent, joinEntries } from "./archive.ts";
import { handlerEntries } from "./handler-parts.ts";
import { isConfigTemplate, isPlainConfig, mergeLayers } from "./merge.ts";
import { splitFiles, undeferred, WRITTEN } from "./steps.ts";
import { renderVendorData } from "./vendor-data.ts";

/** Returns the mark for some text of a part's content. */
type Mark = (text: string) => string;

// A plan holds a step's list under `steps`, the step's name, `config` and the list's key.
const STEP_DEPTH = 4;
// This stands in for a list's items, to find the text around them. No spelling of a value has it.
const SPOT = "\0";

/** Renders vendor-data in the usual way, but from layers that have marks for their long texts. */
export function cloudInitOutliner(passages: Passages): Outliner {
  const mark: Mark = (text) => passages.mark(asContent(text));
  const abridged = passages.abridger((file, layer) => abridgeFile(file, layer, mark));
  const handlers = new Map<string[], string[]>();
  const handlerCode = (plan: ValueMap): string[] => {
    const entries = handlerEntries(plan);
    return remembered(handlers, entries, () => [passages.mark(joinEntries(entries))]);
  };
  const document = (layers: Layer[]): string =>
    renderVendorData(abridged(layers), undefined, handlerCode);
  return { document, data: (layers) => ({ "vendor-data": document(layers) }) };
}

function abridgeFile(file: LayerFile, layer: Layer, mark: Mark): string {
  // The renderer looks inside a template for the keys that it sets.
  if (file.kind === "ignition" || isConfigTemplate(file)) return file.content;
  if (!isPlainConfig(file)) return mark(file.content);
  const { settings, steps } = mergeLayers([{ ...layer, files: [file] }]);
  for (const [key, list] of Object.entries(steps)) {
    if (!Array.isArray(list)) continue;
    steps[key] =
      key === "write_files" ? abridgeFiles(list, mark) : abridgeValue(list, STEP_DEPTH, mark);
  }
  return JSON.stringify(Object.assign(steps, abridgeValue(settings, 0, mark)));
}

/** `depth` is how many maps the value will be inside when it is written. */
function abridgeValue(value: Value, depth: number, mark: Mark): Value {
  if (Array.isArray(value)) return abridgeList(value, depth, mark) ?? value;
  // The renderer may repeat a scalar in a template. It must then see any jinja tag, to escape it.
  if (!isMap(value)) return value.length < LONG || /\{[{%#]/.test(value) ? value : mark(value);
  for (const [key, member] of Object.entries(value))
    value[key] = abridgeValue(member, depth + 1, mark);
  return value;
}

/** Early and deferred files go to different steps, so each group gets a mark of its own. */
function abridgeFiles(files: Value[], mark: Mark): Value[] {
  const { early, late } = splitFiles(files);
  const [deferred] = abridgeList(late.map(undeferred), STEP_DEPTH, mark) ?? [];
  return [
    ...(abridgeList(early, STEP_DEPTH, mark) ?? early),
    ...(deferred ? [{ defer: "true", [WRITTEN]: deferred }] : late),
  ];
}

/** Merging never looks inside a list, so one item can stand for all of a layer's. */
function abridgeList(items: Value[], depth: number, mark: Mark): Value[] | undefined {
  if (JSON.stringify(items).length < LONG) return undefined;
  const [before = "", after = ""] = writtenAt(depth, [SPOT]).split(SPOT);
  return [mark(writtenAt(depth, items).slice(before.length, -after.length))];
}

/** Writes a value as YAML inside `depth` maps, since its indentation depends on that. */
function writtenAt(depth: number, value: Value): string {
  return depth > 1 ? writtenAt(depth - 1, { key: value }) : toYaml({ key: value });
}
