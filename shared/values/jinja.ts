import { readTags } from "../provisioners/cloud-init/check/jinja.ts";
import { SourceFile } from "../source-file.ts";
import { blanked } from "./placeholders.ts";

const STRING = /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/gs;

/**
 * Makes a function that says whether jinja would read a placeholder's value as code: inside a tag,
 * and outside that tag's strings.
 */
export function findJinjaCode(template: string): (offset: number) => boolean {
  const text = blanked(template);
  const isCode = new Uint8Array(text.length);
  for (const { kind, start, end } of readTags(new SourceFile("", text)) ?? []) {
    if (kind === "comment") continue;
    isCode.fill(1, start, end);
    for (const { 0: string, index } of text.slice(start, end).matchAll(STRING))
      isCode.fill(0, start + index, start + index + string.length);
  }
  return (offset) => isCode[offset] === 1;
}
