import { BootsealError, quoted } from "../errors.ts";
import { LABEL_PREFIX, parseValue } from "./selector.ts";

/** What people take for syntax, or cannot see. A value is compared as it stands. */
const MISTAKES: [what: string, pattern: RegExp][] = [
  ["has quotes as part of its text", /[“”„‟«»″＂]|^["'`´‘’‚‹]|["'`´‘’›]$/],
  ["has an invisible character, or a dash that is no hyphen", /\p{Cf}|(?![ -])[\p{Z}\p{Pd}−]/u],
  ["is compared as plain text, and not as a pattern", /[*?[\]{}\\]|^[!<>=~^]|\$$|^\/.*\/$/],
];
const SEVERAL = /[,;|，、]|\s(?:or|-)\s/i;
// This is what os-release allows in an ID.
const IDENTIFIER = /^[\w.+-]+$/;

/**
 * Parses one exact value that a catalog gives for a field. It refuses one that no guest would send,
 * since it would miss in silence.
 */
export function parseLiteral(field: string, text: string): string {
  const value = parseValue(field, text);
  const mistake = MISTAKES.find(([, pattern]) => pattern.test(value))?.[0];
  if (mistake) throw new BootsealError("invalid-catalog", `${quoted(text)} ${mistake}`);
  if (field !== "release" && !field.startsWith(LABEL_PREFIX) && !IDENTIFIER.test(value))
    throw new BootsealError("invalid-catalog", `no image has the ${field} ${quoted(text)}`);
  return value;
}

export function looksLikeSeveral(value: string): boolean {
  return SEVERAL.test(value);
}
