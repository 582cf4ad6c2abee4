import { type Bytes, toLossyText } from "../../bytes.ts";
import { tryText } from "../input.ts";

/** One document of the vendor-data, with the type and the name that cloud-init gives it. */
export interface Part {
  name: string;
  type: string;
  /** The content is bytes only if it is not text. */
  content: string | Bytes;
  mergeType?: string | undefined;
  /** cloud-init does not look inside an archive's entry for includes, archives or another type. */
  isArchived?: boolean;
  /** Says why cloud-init never sees the part, if it does not. */
  unseen?: string | undefined;
  /** Says how cloud-init would have read the part differently, if it would have. */
  caveat?: string | undefined;
}

export type TextPart = Part & { content: string };

export const TYPES = {
  archive: "text/cloud-config-archive",
  patch: "text/cloud-config-jsonp",
  config: "text/cloud-config",
  boothook: "text/cloud-boothook",
  includeOnce: "text/x-include-once-url",
  include: "text/x-include-url",
  handler: "text/part-handler",
  template: "text/jinja2",
  script: "text/x-shellscript",
  plain: "text/plain",
};

// The first match wins, so a prefix comes after the longer ones that start with it.
const TYPES_BY_START = [
  ["#cloud-config-archive", TYPES.archive],
  ["#cloud-config-jsonp", TYPES.patch],
  ["#cloud-config", TYPES.config],
  ["#cloud-boothook", TYPES.boothook],
  ["#include-once", TYPES.includeOnce],
  ["#include", TYPES.include],
  ["#part-handler", TYPES.handler],
  ["## template: jinja", TYPES.template],
  ["#!", TYPES.script],
] as const;

export function isText(part: Part): part is TextPart {
  return typeof part.content === "string";
}

export function textOrBytes(bytes: Bytes): string | Bytes {
  return (bytes.includes(0) ? undefined : tryText(bytes)) ?? bytes;
}

export function typeByStart(content: string | Bytes): string | undefined {
  const text = typeof content === "string" ? content : toLossyText(content);
  const start = text.trimStart().slice(0, 32).toLowerCase();
  return TYPES_BY_START.find(([prefix]) => start.startsWith(prefix))?.[1];
}

/**
 * Reads a Content-Type as Python does, which takes one without exactly one slash for plain text.
 */
export function typeByHeader(contentType: string): string {
  const type = contentType.replace(/;.*/s, "").trim().toLowerCase();
  return type.split("/").length === 2 ? type : TYPES.plain;
}
