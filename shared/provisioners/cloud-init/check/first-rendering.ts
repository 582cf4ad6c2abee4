import { isBlock, type Tag } from "./jinja.ts";
import { UNKNOWN_WORD } from "./template.ts";

/** One text that a template could render to. */
interface Rendering {
  text: string;
  /** For each of its lines, the offset in the template at which it starts. */
  lineStarts: number[];
}

/**
 * Renders the template's body, which starts at `from`, as if every condition held and every loop
 * ran once. White space is trimmed as in cloud-init, which drops the line break after a statement.
 */
export function firstRendering(template: string, tags: Tag[], from: number): Rendering {
  const rendering: Rendering = { text: "", lineStarts: [] };
  let isAtLineStart = true;
  function add(text: string, offset: number): void {
    for (const { 0: line, index } of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
      if (isAtLineStart) rendering.lineStarts.push(offset + index);
      isAtLineStart = line.endsWith("\n");
    }
    rendering.text += text;
  }

  // For each open block, whether its text is left out.
  const isHidden: boolean[] = [];
  let at = from;
  for (const { kind, start, end, tokens } of tags) {
    if (!isHidden.at(-1)) {
      const before = template.slice(at, start);
      add(template[start + 2] === "-" ? before.trimEnd() : before, at);
      if (kind === "value") add(UNKNOWN_WORD, start);
    }
    const name = kind === "statement" ? (tokens[0] ?? "") : "";
    if (name.startsWith("end")) isHidden.pop();
    else if (name === "else" || name === "elif") isHidden.splice(-1, 1, true);
    else if (name && isBlock(tokens))
      isHidden.push(isHidden.at(-1) || name === "set" || name === "macro");

    at = end;
    const sign = template[end - 3];
    if (sign === "-") while (/\s/.test(template[at] ?? "")) at++;
    else if (kind !== "value" && name !== "raw" && sign !== "+" && template[at] === "\n") at++;
  }
  add(template.slice(at), at);
  return rendering;
}
