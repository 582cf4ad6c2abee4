/** A `${{ name }}` in a layer's file. */
export interface Placeholder {
  /** In lower case. It is absent if the braces hold anything but a name, or are never closed. */
  name: string | undefined;
  /** Where it is in the file. */
  offset: number;
  /** Its length as it was written. */
  length: number;
}

/** Text, cut at its placeholders. The strings are final: `$${{` has become `${{`. */
export type Piece = string | Placeholder;

const NAME = String.raw`\w[\w./-]*`;
export const VALUE_NAME = new RegExp(`^${NAME}$`);

const TOKEN = new RegExp(String.raw`\$\$\{\{|\$\{\{(?:\s*(${NAME})\s*\}\})?`, "g");
const ESCAPE = "$${{";

/** `start` is the offset of `text` in its file. */
export function piecesOf(text: string, start = 0): Piece[] {
  const pieces: Piece[] = [];
  let done = 0;
  for (const { 0: token, 1: name, index } of text.matchAll(TOKEN)) {
    const placeholder = { name: name?.toLowerCase(), offset: start + index, length: token.length };
    pieces.push(text.slice(done, index), token === ESCAPE ? token.slice(1) : placeholder);
    done = index + token.length;
  }
  return [...pieces, text.slice(done)].filter((piece) => piece !== "");
}

export function isPlaceholder(piece: Piece): piece is Placeholder {
  return typeof piece !== "string";
}

/** Puts a plain word in the place of each placeholder, and keeps every offset. */
export function blanked(text: string): string {
  return text.replace(TOKEN, (token, name) => (name ? "x".repeat(token.length) : token));
}

// Unicode sets these two code points aside for a program's own use, so no text has them.
const [OPEN, CLOSE] = ["\ufdd0", "\ufdd1"];

/**
 * Hides each placeholder's braces, and keeps every offset. YAML would take them for a map where they
 * are not quoted, and jinja for a tag of its own.
 */
export function masked(text: string): string {
  return text.replace(TOKEN, (token, name) =>
    name ? token.replaceAll("{", OPEN).replaceAll("}", CLOSE) : token,
  );
}

export function unmasked(text: string): string {
  return text.replaceAll(OPEN, "{").replaceAll(CLOSE, "}");
}
