import { EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import type { LayerFile } from "../catalog/catalog.ts";
import { withoutJinja } from "../provisioners/cloud-init/check/template.ts";
import { readJson } from "../provisioners/ignition/check/json.ts";
import { SourceFile } from "../source-file.ts";
import { parseLikePyYaml } from "../yaml/events.ts";
import { readYaml, type YamlNode } from "../yaml/read.ts";
import type { YamlScalar } from "../yaml/read-scalar.ts";
import { isPlainDataUrl, piecesOfDataUrl } from "./data-url.ts";
import { findJinjaCode } from "./jinja.ts";
import { isPlaceholder, masked, type Piece, piecesOf, unmasked } from "./placeholders.ts";

/** A file that has been read once, so that filling it for a row needs no parsing. */
export interface Form {
  source: SourceFile;
  syntax: "script" | "json" | "yaml" | "jinja";
  /** The document, with its placeholders masked. A template may have none. */
  tree: YamlNode | undefined;
  /** In the order of the file. */
  slots: Slot[];
  /** For a template: whether jinja would read what is at this offset as code. */
  isJinjaCode?: (offset: number) => boolean;
}

/** A string of a document, a key or a value, that filling changes. */
export interface Slot extends Span {
  scalar: YamlScalar;
  pieces: Piece[];
  isDataUrl: boolean;
  /** Whether it is one placeholder and no more, and so takes the type of its value. */
  isTyped: boolean;
  /** A string that holds jinja tags cannot be written again, since only the guest knows its text. */
  hasJinja: boolean;
}

/** Where a scalar is written, with its quotes or its block's header. */
interface Span {
  start: number;
  end: number;
  style: "plain" | "quoted" | "block";
  isTagged: boolean;
}

const BLOCK_HEADER = /(?<=^|\s)[|>][-+\d]{0,2}[ \t]*(?:#.*)?\n$/;
const JSON_STRING_OR_PLACEHOLDER = /"[^"\\]*(?:\\.?[^"\\]*)*"?|\$\{\{/gs;

/** Reports a document that cannot be read to `source`. */
export function readForm(source: SourceFile, { kind, jinja }: LayerFile): Form {
  if (kind === "ignition") return readJsonForm(source);
  const form: Form =
    kind === "cloud-config"
      ? readYamlForm(source, Boolean(jinja))
      : { source, syntax: "script", tree: undefined, slots: [] };
  return jinja ? { ...form, isJinjaCode: findJinjaCode(source.text) } : form;
}

function readYamlForm(source: SourceFile, jinja: boolean): Form {
  const whole = masked(source.text);
  const copy = new SourceFile(source.path, jinja ? withoutJinja(whole) : whole);
  const tree = readYaml(copy);
  // A template need not be YAML until the guest has rendered it.
  if (!jinja) source.problems.push(...copy.problems);
  const events = new Map(
    (tree ? parseLikePyYaml(copy) : []).flatMap((event) =>
      event.type === EVENT_ID.SCALAR ? [[event.valueStart, event]] : [],
    ),
  );
  const eventOf = ({ offset }: YamlScalar): ScalarEvent => events.get(offset) as ScalarEvent;
  const spanOf = (scalar: YamlScalar): Span => yamlSpan(copy.text, eventOf(scalar));
  // The reader keeps only the base64 of a binary, which would lose a placeholder's marks.
  const textOf = (scalar: YamlScalar): string =>
    scalar.type === "binary" ? getScalarValue(copy.text, eventOf(scalar)) : scalar.text;
  const slots = (tree ? slotsIn(tree, spanOf, textOf) : []).map((slot) => ({
    ...slot,
    hasJinja: copy.text.slice(slot.start, slot.end) !== whole.slice(slot.start, slot.end),
  }));
  for (const slot of slots) locatePlaceholders(slot, source.text);
  return { source, syntax: jinja ? "jinja" : "yaml", tree, slots };
}

function readJsonForm(source: SourceFile): Form {
  const bare = source.text.matchAll(JSON_STRING_OR_PLACEHOLDER).find(([it]) => it[0] === "$");
  if (bare)
    source.error(
      bare.index,
      "in JSON, a placeholder must be inside a string",
      "put it in quotes; its value keeps its type",
    );
  const tree = bare ? undefined : readJson(source);
  const spanOf = ({ offset }: YamlScalar): Span => jsonSpan(source.text, offset);
  return { source, syntax: "json", tree, slots: tree ? slotsIn(tree, spanOf) : [] };
}

function slotsIn(
  tree: YamlNode,
  spanOf: (scalar: YamlScalar) => Span,
  textOf = (scalar: YamlScalar): string => scalar.text,
): Slot[] {
  const slots: Slot[] = [];
  for (const [scalar, isKey] of scalarsIn(tree)) {
    const text = unmasked(textOf(scalar));
    const isDataUrl = isPlainDataUrl(text);
    if (!(isDataUrl ? /(?:\$|%24)(?:\{|%7B){2}/i : /\$\{\{/).test(text)) continue;
    const span = spanOf(scalar);
    const pieces = (isDataUrl ? piecesOfDataUrl(text) : piecesOf(text)).map((piece) =>
      isPlaceholder(piece) ? { ...piece, offset: scalar.offset } : piece,
    );
    const isAlone = pieces.length === 1 && pieces.every(isPlaceholder);
    const isTyped = isAlone && !isKey && !span.isTagged;
    slots.push({ ...span, scalar, pieces, isDataUrl, isTyped, hasJinja: false });
  }
  return slots.sort((a, b) => a.start - b.start);
}

/** Finds each scalar once, however many aliases it has, and says whether it is a key. */
export function scalarsIn(
  node: YamlNode,
  found = new Map<YamlScalar, boolean>(),
): Map<YamlScalar, boolean> {
  if (node.kind === "scalar") found.set(node, found.get(node) ?? false);
  else if (node.kind === "list") for (const item of node.items) scalarsIn(item, found);
  else for (const { key, value } of node.members.values()) scalarsIn(value, found.set(key, true));
  return found;
}

/** Gives each placeholder its own offset, since a string may run over many lines. */
function locatePlaceholders({ start, end, pieces }: Slot, text: string): void {
  const written = piecesOf(text.slice(start, end), start).filter(isPlaceholder);
  for (const [index, placeholder] of pieces.filter(isPlaceholder).entries())
    placeholder.offset = written[index]?.offset ?? placeholder.offset;
}

function jsonSpan(text: string, start: number): Span {
  const [string] = text.slice(start).matchAll(JSON_STRING_OR_PLACEHOLDER);
  return { start, end: start + (string?.[0].length ?? 0), style: "quoted", isTagged: false };
}

function yamlSpan(text: string, { valueStart, valueEnd, style, tagStart }: ScalarEvent): Span {
  const isTagged = tagStart >= 0;
  if (style === SCALAR_STYLE.PLAIN)
    return { start: valueStart, end: valueEnd, style: "plain", isTagged };
  if (style !== SCALAR_STYLE.LITERAL_BLOCK && style !== SCALAR_STYLE.FOLDED_BLOCK)
    return { start: valueStart - 1, end: valueEnd + 1, style: "quoted", isTagged };
  const lineStart = text.lastIndexOf("\n", valueStart - 2) + 1;
  const start = lineStart + text.slice(lineStart, valueStart).search(BLOCK_HEADER);
  return { start, end: valueEnd, style: "block", isTagged };
}
