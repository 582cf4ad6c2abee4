import { Option } from "commander";
import { readableDocument } from "../../shared/diff/readable.ts";
import type { PlatformData, ReadablePart } from "../../shared/provisioners/provisioner.ts";
import { RENDERERS } from "../../shared/provisioners/renderers.ts";
import { printLines, visible } from "./output.ts";

export interface PrintOptions {
  format: keyof PlatformData;
  readable?: boolean;
}

export function formatOption(): Option {
  return new Option("--format <format>", "the document to print")
    .choices(RENDERERS.map(({ document }) => document))
    .default("vendor-data");
}

export function readableOption(): Option {
  return new Option("--readable", "lay the document's parts out for a person");
}

/** Without --readable, this prints byte for byte what the format's unsigned route serves. */
export async function printPlatformData(
  data: PlatformData,
  { format, readable }: PrintOptions,
): Promise<void> {
  if (readable) {
    const lines = readableDocument(data, format).flatMap(partLines).slice(1);
    return printLines(lines.length > 0 ? lines : [`The ${format} document is empty.`]);
  }
  for (const { document, toDocument } of RENDERERS)
    if (document === format) process.stdout.write(await toDocument(data));
}

/**
 * No line starts with the document's own text, so none can pass for a heading, or for a command to
 * GitHub's runner.
 */
function partLines({ name, kind, text }: ReadablePart): string[] {
  const body = text.replace(/\n$/, "").split("\n");
  return ["", `${kind} ${name}`, ...body.map((line) => `  |${line && " "}${line}`)].map(visible);
}
