import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./process.ts";

/** The fenced block of a page that has `marker` in it. */
export function codeBlock(page, marker) {
  const blocks = readFileSync(join(ROOT, page), "utf8").matchAll(/^```\w*\n(.*?)^```$/gms);
  const found = [...blocks].map(([, code]) => code).filter((code) => code.includes(marker));
  if (found.length !== 1) throw new Error(`${page} has ${found.length} blocks with ${marker}`);
  return found[0];
}
