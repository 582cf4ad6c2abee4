import { getScalarValue, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import { isBase64 } from "../base64.ts";
import type { SourceFile } from "../source-file.ts";
import { implicitType, type ScalarType, spell } from "./spelling.ts";

export interface YamlScalar {
  kind: "scalar";
  offset: number;
  /** The type that PyYAML, which cloud-init reads YAML with, would give it. */
  type: ScalarType | "binary";
  text: string;
}

export function readScalar(file: SourceFile, event: ScalarEvent, offset: number): YamlScalar {
  let text = getScalarValue(file.text, event);
  const isBlock =
    event.style === SCALAR_STYLE.LITERAL_BLOCK || event.style === SCALAR_STYLE.FOLDED_BLOCK;
  // Unlike YAML 1.2, PyYAML adds no line break that the file's last line lacks.
  if (isBlock && event.valueEnd >= file.text.length && endsInContent(file.text, event.indent)) {
    text = text.replace(/\n$/, "");
  }
  if (!text.isWellFormed())
    file.error(offset, "this text has half of a surrogate pair", "write the character itself");

  const tag = file.text.slice(event.tagStart, event.tagEnd);
  let type: YamlScalar["type"] = "str";
  if (tag === "!!binary") type = "binary";
  else if (tag ? tag !== "!!str" : event.style === SCALAR_STYLE.PLAIN) type = implicitType(text);
  // Python's decoder skips every ASCII character that is not base64, and any surplus padding.
  if (type === "binary")
    text = text.replace(/[^A-Za-z0-9+/=\u0080-\uffff]/g, "").replace(/(?<!=)=+$/, neededPadding);
  if (tag && tag !== `!!${type}`) {
    // The tag is not shown: it may be a password that starts with an exclamation mark.
    file.error(
      offset,
      "a leading ! is a tag, which is not supported here",
      "remove it, or quote the whole value",
    );
  }
  return { kind: "scalar", offset, type, text };
}

/**
 * Returns the one way in which this scalar is written out, so that it can be a key or be compared.
 */
export function spellingOf({ type, text }: YamlScalar): string {
  switch (type) {
    case "str":
      return spell(text);
    case "null":
      return "null";
    case "bool":
      return String(/^(?:yes|true|on)$/i.test(text));
    case "binary":
      return `!!binary "${text}"`;
    default:
      return text.replace(/[ \t]+/g, " ");
  }
}

/**
 * Whether PyYAML would give this scalar a type by its look and then fail to convert it, as with the
 * date 2024-02-30. That loses the whole document.
 */
export function breaksPyYaml({ type, text }: YamlScalar): boolean {
  if (type === "binary") return !isBase64(text);
  if (type === "int") return /^[-+]?0[bx]_+$/.test(text);
  if (type === "timestamp") return !isRealTime(text);
  return type === "merge" || type === "value";
}

function neededPadding(padding: string, digits: number): string {
  return padding.slice(0, (4 - (digits % 4)) % 4);
}

function isRealTime(text: string): boolean {
  const numbers = text.replace(/\.\d*/, "").match(/\d+/g)?.map(Number) ?? [];
  const [year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0, zone = 0, zoneMinute = 0] =
    numbers;
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  const isDate = year > 0 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return isDate && hour < 24 && minute < 60 && second < 60 && zone * 60 + zoneMinute < 24 * 60;
}

function endsInContent(text: string, indent: number): boolean {
  const lastLine = text.slice(text.lastIndexOf("\n") + 1);
  return lastLine.trim() !== "" || (indent >= 0 && lastLine.length > indent);
}
