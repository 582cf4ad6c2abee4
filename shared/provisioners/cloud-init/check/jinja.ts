import { quoted } from "../../../errors.ts";
import { likelyMeant } from "../../../likely-meant.ts";
import type { SourceFile } from "../../../source-file.ts";

/** A `{{ value }}`, a `{% statement %}` or a `{# comment #}`, with its place in the file. */
export interface Tag {
  kind: "value" | "statement" | "comment";
  start: number;
  end: number;
  /** Its words, strings and operators. A bracket stands for all that it encloses. */
  tokens: string[];
}

export const JINJA_FIX =
  "correct the tag; if this is not meant as jinja, put it between {% raw %} and {% endraw %}";

const BLOCKS = "autoescape block call filter for if macro raw set with".split(" ");
const STATEMENTS = [
  ...BLOCKS.flatMap((name) => [name, `end${name}`]),
  ..."do elif else extends from import include print".split(" "),
];
const CLOSERS: Record<string, string> = { "(": ")", "[": "]", "{": "}" };
// Python also counts the four separator characters and U+0085 as space, but not U+FEFF.
const SPACE = String.raw`(?:[^\S\ufeff]|[\x1c-\x1f\x85])`;
const TOKEN = new RegExp(
  String.raw`${SPACE}+|(\p{ID_Continue}+|'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"|[=!<>]=|\*\*|//|[-+*/%~()[\]{}<>=.:|,;])`,
  "suy",
);
const BINARY_OPERATOR = /^(?:[/%~<>=.|]|[=!<>]=|\/\/)$/;

class Unparsable extends Error {}

/**
 * Finds a template's tags as jinja's lexer does, and checks that its blocks pair up. It reports
 * the first fault to the file, and then returns nothing. jinja itself checks the full grammar of
 * expressions, where it is installed.
 */
export function readTags(file: SourceFile): Tag[] | undefined {
  try {
    const tags = findTags(file);
    checkBlocks(file, tags);
    return tags;
  } catch (error) {
    if (!(error instanceof Unparsable)) throw error;
    return undefined;
  }
}

function fail(file: SourceFile, offset: number, reason: string, fix = JINJA_FIX): never {
  file.error(offset, `cloud-init would drop this template: ${reason}`, fix);
  throw new Unparsable();
}

function findTags(file: SourceFile): Tag[] {
  const tags: Tag[] = [];
  for (let from = 0; ; from = tags.at(-1)?.end ?? 0) {
    const last = tags.at(-1);
    const isRaw = last?.kind === "statement" && last.tokens[0] === "raw";
    const opener = isRaw ? /\{%(?=[-+]?\s*endraw\s*[-+]?%\})/g : /\{[{%#]/g;
    opener.lastIndex = from;
    const found = opener.exec(file.text);
    if (!found) return tags;
    tags.push(found[0] === "{#" ? readComment(file, found.index) : readTag(file, found.index));
  }
}

function readComment(file: SourceFile, start: number): Tag {
  const end = file.text.indexOf("#}", start + 2);
  if (end < 0) fail(file, start, "{# starts a jinja comment, and nothing ends it");
  return { kind: "comment", start, end: end + 2, tokens: [] };
}

function readTag(file: SourceFile, start: number): Tag {
  const { text } = file;
  const kind = text[start + 1] === "{" ? "value" : "statement";
  const closer = kind === "value" ? /-?\}\}/y : /[-+]?%\}/y;
  const unclosed = `this ${text.slice(start, start + 2)} is never closed`;
  const tokens: string[] = [];
  const brackets: string[] = [];
  let at = start + (/[-+]/.test(text[start + 2] ?? "") ? 3 : 2);
  for (; ; at = TOKEN.lastIndex) {
    closer.lastIndex = TOKEN.lastIndex = at;
    if (brackets.length === 0 && closer.test(text)) break;
    if (at >= text.length) fail(file, start, unclosed);
    const [, token] = TOKEN.exec(text) ?? fail(file, at, strayCharacter(text, at));
    if (!token) continue;
    if (brackets.length === 0) tokens.push(token);
    if (Object.hasOwn(CLOSERS, token)) brackets.push(token);
    else if (/^[)\]}]$/.test(token) && CLOSERS[brackets.pop() ?? ""] !== token)
      fail(file, at, `a tag has an unmatched ${token}`);
  }
  const fault = faultIn(kind === "value" ? ["print", ...tokens] : tokens, kind);
  if (fault) fail(file, start, fault);
  return { kind, start, end: closer.lastIndex, tokens };
}

function strayCharacter(text: string, at: number): string {
  if (/["']/.test(text[at] ?? "")) return "a quote in a tag is never closed";
  const code = text.codePointAt(at) ?? 0;
  return `a tag cannot hold ${quoted(String.fromCodePoint(code))} (${codeName(code)})`;
}

export function codeName(code: number): string {
  return `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** Finds the slips that are common in expressions, such as `a = b`, `a || b` and Go's `.Name`. */
function faultIn([name = "", ...rest]: string[], kind: Tag["kind"]): string | undefined {
  if (kind === "statement" && !/^(?:if|elif)$/.test(name)) return undefined;
  if (rest.length === 0) return "a tag has no expression";
  if (rest.includes("=")) return "a comparison needs ==, not =";
  const stray = rest.find((token, index) => {
    const before = rest[index - 1];
    const lacksLeft = before === undefined || BINARY_OPERATOR.test(before);
    return BINARY_OPERATOR.test(token) && (lacksLeft || index === rest.length - 1);
  });
  return stray && `${quoted(stray)} lacks a value beside it`;
}

function checkBlocks(file: SourceFile, tags: Tag[]): void {
  const open: { name: string; start: number; hasElse?: true }[] = [];
  for (const { kind, start, tokens } of tags) {
    if (kind !== "statement") continue;
    const [name = ""] = tokens;
    const block = open.at(-1);
    if (!STATEMENTS.includes(name)) {
      const meant = likelyMeant(name, STATEMENTS);
      fail(file, start, `jinja has no tag ${quoted(name)}`, meant && `did you mean "${meant}"?`);
    } else if (name === "else" || name === "elif") {
      const fits = block?.name === "if" || (block?.name === "for" && name === "else");
      if (!fits || block.hasElse) fail(file, start, `this ${name} belongs to no if`);
      if (name === "else") block.hasElse = true;
    } else if (name.startsWith("end")) {
      if (name !== `end${open.pop()?.name}`)
        fail(file, start, block ? `end${block.name} must come first` : `this ${name} ends nothing`);
    } else if (isBlock(tokens)) {
      open.push({ name, start });
    }
  }
  const block = open.at(-1);
  if (block)
    fail(file, block.start, `this ${block.name} is never ended`, `add {% end${block.name} %}`);
}

/** Whether a statement needs an end tag. `set` does only if it is given no value. */
export function isBlock(tokens: string[]): boolean {
  const [name = ""] = tokens;
  return BLOCKS.includes(name) && !(name === "set" && tokens.includes("="));
}
