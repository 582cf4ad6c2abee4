import type { SourceFile } from "../source-file.ts";
import type { YamlNode } from "../yaml/read.ts";
import type { YamlScalar } from "../yaml/read-scalar.ts";
import { portableJson, unicodeEscape } from "../yaml/spelling.ts";
import { decodedPiece } from "./data-url.ts";
import { isPlaceholder, type Placeholder, piecesOf } from "./placeholders.ts";
import { RowValues } from "./row-values.ts";
import { hasCommandLine, placesIn } from "./shell.ts";
import type { Form, Slot } from "./slots.ts";
import type { TableRow } from "./tables.ts";
import { jinjaLiteral, requireShellWord, shellWord, templateWord } from "./words.ts";

/** A slot with one row's values in it. */
interface Filled {
  /** What takes the slot's place in the file. */
  written: string;
  /** What takes its place in the document. */
  node: YamlNode;
}

/** A value in a string of the filled document. */
interface Insertion {
  placeholder: Placeholder;
  text: string;
  /** Whether it is on a line that is a command, or adds such a line. */
  isInCommand: boolean;
}

type FilledScalar = YamlScalar & { insertions?: Insertion[] };

// Text of this form can go straight into a YAML block, whose lines then keep their numbers.
const ONE_LINE = /^(?=\S)[^\p{C}\p{Zl}\p{Zp}{%#]+$/u;

/**
 * Fills a file with a row's values. Every line keeps its number, so that the usual checks of the
 * result name the lines that the author sees. Problems go to `faults`, which has the file's text.
 */
export function fill(form: Form, row: TableRow, faults: SourceFile): string {
  const { source, syntax, slots, tree, isJinjaCode } = form;
  const values = new RowValues(row, faults);
  // This fills what is not rewritten as a whole string: scripts, and a template's jinja and
  // comments.
  const fillBare = (start: number, end?: number, style: Slot["style"] = "plain"): string => {
    const text = source.text.slice(start, end);
    // Outside its strings, a plain document has only comments.
    if (syntax === "yaml" || syntax === "json") return text;
    return fillText(text, start, (placeholder) => {
      if (isJinjaCode?.(placeholder.offset)) return jinjaLiteral(placeholder, values);
      if (syntax === "jinja")
        return templateWord(placeholder, values, style !== "plain", source.text);
      const word = shellWord(placeholder, values);
      // After a brace, a percent sign would start a jinja tag. No other character of a word can.
      if (isJinjaCode && source.text[placeholder.offset - 1] === "{" && word.startsWith("%"))
        values.refuse(placeholder, "would start a jinja tag here", "remove its first character");
      return word;
    });
  };

  const nodes = new Map<YamlNode, YamlNode>();
  let [result, done] = ["", 0];
  for (const slot of slots) {
    result += fillBare(done, slot.start);
    done = slot.end;
    if (slot.hasJinja) {
      result += fillBare(slot.start, slot.end, slot.style);
    } else {
      const { written, node } = fillSlot(slot, form, values);
      result += written;
      nodes.set(slot.scalar, node);
    }
  }
  if (tree)
    refuseShellSyntax(
      mapScalars(tree, (scalar) => nodes.get(scalar) ?? scalar),
      values,
    );
  return result + fillBare(done);
}

function fillText(text: string, start: number, textOf: (it: Placeholder) => string): string {
  return piecesOf(text, start)
    .map((piece) => (isPlaceholder(piece) ? textOf(piece) : piece))
    .join("");
}

function fillSlot(slot: Slot, { source, syntax }: Form, values: RowValues): Filled {
  const original = source.text.slice(slot.start, slot.end);
  // The new text is one line, so the old one's line breaks follow it to keep the lines' numbers.
  const inPlace = (json: string): string => {
    const lineBreaks = original.match(/\n */g)?.join("") ?? "";
    // In JSON, text that looks like a jinja tag can only be inside a string, where it can be
    // escaped.
    return (syntax === "jinja" ? json.replace(/\{(?=[{%#])/g, unicodeEscape) : json) + lineBreaks;
  };
  if (slot.isTyped) {
    const placeholder = slot.pieces[0] as Placeholder;
    const value = values.node(placeholder);
    if (!value) return { written: original, node: slot.scalar };
    return { written: inPlace(values.json(placeholder, value)), node: marked(value, placeholder) };
  }

  const insertions: Insertion[] = [];
  // `read` is the text as the guest's file will have it, which differs from `text` in a data URL.
  let [text, read, isCommandLine] = ["", "", false];
  for (const piece of slot.pieces) {
    if (isPlaceholder(piece)) {
      const value = values.text(piece)?.text ?? "";
      const isInCommand = isCommandLine || hasCommandLine(value);
      insertions.push({ placeholder: piece, text: value, isInCommand });
      // Half of a surrogate pair is already an error in values.yaml, and would make this throw.
      text += slot.isDataUrl ? encodeURIComponent(value.toWellFormed()) : value;
      read += value;
    } else {
      const literal = slot.isDataUrl ? decodedPiece(piece) : piece;
      // A backslash continues a command on the next line.
      const lines = literal.replaceAll("\\\n", " ").split("\n");
      isCommandLine = (isCommandLine && lines.length === 1) || hasCommandLine(lines.at(-1) ?? "");
      text += piece;
      read += literal;
    }
  }
  const node: FilledScalar = { ...slot.scalar, text: read, insertions };
  const staysBlock =
    slot.style === "block" && !slot.isDataUrl && insertions.every((it) => ONE_LINE.test(it.text));
  if (!staysBlock) return { written: inPlace(portableJson(text)), node };
  const { offset } = slot.scalar;
  const texts = insertions.map((it) => it.text).values();
  const body = fillText(
    source.text.slice(offset, slot.end),
    offset,
    () => texts.next().value ?? "",
  );
  return { written: source.text.slice(slot.start, offset) + body, node };
}

function refuseShellSyntax(document: YamlNode, values: RowValues): void {
  for (const { scalar, isScript } of placesIn(document)) {
    for (const { placeholder, text, isInCommand } of (scalar as FilledScalar).insertions ?? [])
      if (isScript || isInCommand) requireShellWord(placeholder, text, values);
  }
}

/** Copies a value, and notes on each of its strings the placeholder that brought it in. */
function marked(value: YamlNode, placeholder: Placeholder): YamlNode {
  return mapScalars(value, (scalar): FilledScalar => {
    const { text } = scalar;
    return { ...scalar, insertions: [{ placeholder, text, isInCommand: hasCommandLine(text) }] };
  });
}

function mapScalars(node: YamlNode, convert: (scalar: YamlScalar) => YamlNode): YamlNode {
  if (node.kind === "scalar") return convert(node);
  if (node.kind === "list")
    return { ...node, items: node.items.map((item) => mapScalars(item, convert)) };
  const members = Array.from(node.members.values(), (member) => {
    const key = convert(member.key) as YamlScalar;
    return [key.text, { key, value: mapScalars(member.value, convert) }] as const;
  });
  return { ...node, members: new Map(members) };
}
