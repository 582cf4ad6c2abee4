import { toBytes } from "../../bytes.ts";
import { SourceFile } from "../../source-file.ts";
import { member, readYaml, textOf, type YamlNode } from "../../yaml/read.ts";
import { refuse, tryBase64 } from "../input.ts";
import { type Part, TYPES, textOrBytes, typeByHeader, typeByStart } from "./part.ts";

/** Returns the entries of a #cloud-config-archive. */
export function readArchive(text: string): Part[] {
  const source = new SourceFile("archive", text);
  const root = readYaml(source);
  const [problem] = source.problems;
  if (problem) refuse(`line ${problem.line} of the archive: ${problem.message}`);
  if (root?.kind !== "list") refuse("an archive must be a list of parts");
  return root.items.map(readEntry);
}

function readEntry(entry: YamlNode, index: number): Part {
  const field = (key: string): string | undefined => textOf(member(entry, key));
  const node = entry.kind === "map" ? member(entry, "content") : entry;
  const where = `the content of archive entry ${index + 1}`;
  if (node && node.kind !== "scalar") refuse(`${where} is not text`);
  const text = textOf(node) ?? "";
  const isBinary = node?.type === "binary";
  const content = textOrBytes(
    isBinary ? (tryBase64(text) ?? refuse(`${where} is not base64`)) : toBytes(text),
  );
  const declared = field("type");
  const fallback = isBinary ? "application/octet-stream" : TYPES.config;
  return {
    type: declared ? typeByHeader(declared) : (typeByStart(content) ?? fallback),
    name: field("filename") ?? "",
    mergeType: field("Merge-Type") || field("X-Merge-Type"),
    isArchived: true,
    unseen: isBinary && node === entry ? "an archive's entry must be text or a map" : undefined,
    content,
  };
}
