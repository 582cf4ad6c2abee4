import type { SelectorFields } from "../../shared/selector/selector.ts";
import { unicodeEscape } from "../../shared/yaml/spelling.ts";
import { printable } from "../exit.ts";
import { toJsonFile } from "../files.ts";
import type { JsonOption } from "./options.ts";

// These characters reorder or hide text, or steer a terminal. GitHub's runner also obeys "##["
// wherever it is in a line.
const ACTIVE = /[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]|(?<=##)\[/gu;

/** A result goes to standard output: as JSON for a script, or else as lines for a person. */
export function printResult(
  options: JsonOption,
  value: unknown,
  lines: () => string[] = () => [],
): void {
  if (options.json) process.stdout.write(inert(toJsonFile(value)));
  else printLines(lines());
}

export function printLines(lines: string[]): void {
  process.stdout.write(joinLines(lines));
}

/** A message goes to standard error. */
export function say(...lines: string[]): void {
  process.stderr.write(joinLines(lines));
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function shortRevision(revision: string): string {
  return revision.slice(0, 12);
}

/** Writes labels or a selector as `name=value name=value`. */
export function pairsText(pairs: object): string {
  return Object.entries(pairs)
    .map((pair) => pair.join("="))
    .join(" ");
}

export function imageText({ os, release, variant, arch }: SelectorFields): string {
  return [os, release, variant, arch].filter(Boolean).join(" ");
}

/** Lines up rows in columns. */
export function table(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/**
 * Writes text that a guest chose as a JSON string. The quotes show where it ends, and keep it from
 * starting a line, where GitHub's runner would take "::" for a command.
 */
export function guestText(text: string): string {
  return inert(JSON.stringify(text));
}

/** Escapes each character that a terminal or a log would act on. JSON still means the same. */
export function inert(text: string): string {
  return text.replace(ACTIVE, (found) => found.replace(/./gs, unicodeEscape));
}

/** Spells out tabs and invisible characters, so that a change to one of them shows. */
export function visible(line: string): string {
  return line.replace(/[\p{Cc}\p{Cf}]/gu, (character) =>
    character === "\t"
      ? "⇥   "
      : `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`,
  );
}

function joinLines(lines: string[]): string {
  return lines.map((line) => `${inert(printable(line))}\n`).join("");
}
