import { implicitType } from "../yaml/spelling.ts";
import type { Placeholder } from "./placeholders.ts";
import { hasPlainMeaning, type RowValues } from "./row-values.ts";
import { isShellWord } from "./shell.ts";

// In a script or a template a value cannot be quoted, since what surrounds it is unknown. These
// functions give its bare text, and refuse a value that would be read as syntax there.

// A word of this form means the same to jinja, to a shell, and to YAML in any kind of string.
const PLAIN_WORD = /^\w(?:[\w@+=:./-]*[\w=/])?$/;

export function shellWord(placeholder: Placeholder, values: RowValues): string {
  const value = values.text(placeholder);
  if (value) requireShellWord(placeholder, value.text, values);
  return value?.text ?? "";
}

export function requireShellWord(placeholder: Placeholder, text: string, values: RowValues): void {
  if (isShellWord(text)) return;
  const fix =
    "make it one word of letters, digits and _@%+=:,./-; or have write_files put it in a file for the command to read";
  values.refuse(placeholder, "would mean something to the shell that reads it here", fix);
}

/** jinja would take bare text for a variable, and so `region == eu1` would be false in silence. */
export function jinjaLiteral(placeholder: Placeholder, values: RowValues): string {
  const value = values.text(placeholder);
  if (!value) return "";
  if (value.type === "str" || !hasPlainMeaning(value)) {
    const fix = "make it true, false or a plain number; or put quotes around the placeholder";
    values.refuse(placeholder, "would be read as code in this jinja tag", fix);
  }
  return value.text.toLowerCase();
}

/**
 * Where a template's structure is known only to the guest, a value must not be able to change it.
 */
export function templateWord(
  placeholder: Placeholder,
  values: RowValues,
  isInString: boolean,
  text: string,
): string {
  const value = values.text(placeholder);
  if (!value) return "";
  const { offset, length } = placeholder;
  const around = text.charAt(offset - 1) + text.charAt(offset + length);
  const isText = value.type === "str";
  // Inside a string or a longer word, a value is text. Alone, it must look like its own type to
  // YAML.
  const keepsType =
    isInString ||
    /[\w/=]/.test(around) ||
    (/["']/.test(around)
      ? isText
      : implicitType(value.text) === value.type && (isText || hasPlainMeaning(value)));
  if (!PLAIN_WORD.test(value.text) || !keepsType) {
    const fix =
      "make it one plain word; or use it in a string that has no jinja, or in a plain cloud-config";
    values.refuse(placeholder, "could change what this template renders to", fix);
  }
  return value.text;
}
