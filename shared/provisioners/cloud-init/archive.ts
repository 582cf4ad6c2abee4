import { portableJson, unicodeEscape } from "../../yaml/spelling.ts";

/** One document of a #cloud-config-archive. */
export interface ArchivePart {
  type: string;
  filename: string;
  content: string;
  "Merge-Type"?: string;
}

export function toEntry(part: ArchivePart): string {
  return archiveJson(part);
}

/** Writes text as an entry holds it in a part's content. */
export function asContent(text: string): string {
  return archiveJson(text).slice(1, -1);
}

function archiveJson(value: ArchivePart | string): string {
  // cloud-init takes an archive for MIME, and drops it, if this header's name is near its start.
  return portableJson(value).replace(/(mime)-(version:)/gi, `$1${unicodeEscape("-")}$2`);
}

export function toArchive(entries: string[]): string {
  return `#cloud-config-archive\n[${joinEntries(entries)}]\n`;
}

export function joinEntries(entries: string[]): string {
  return entries.join(",\n");
}

/** cloud-init saves scripts under these names, and runs them in name order. */
export function numbered(parts: ArchivePart[]): ArchivePart[] {
  const width = Math.max(2, String(parts.length).length);
  return parts.map((part, index) => {
    const name = part.filename.replace(/[^\w.-]/g, "_").slice(0, 128);
    return { ...part, filename: `bootseal-${String(index).padStart(width, "0")}-${name}` };
  });
}
