// A line of authorized_keys is managed if it ends with a mark: a last word of its comment, made from
// the record's line. So a tenant's copy of the same key is told apart, and the tenant's changes to a
// managed line's options last for as long as the record has that line.
//
// A file need not be UTF-8, and its other lines must keep their bytes. So it is handled as Latin-1.

import { hash } from "node:crypto";
import { failed } from "../../../shared/errors.ts";
import { isKeyType } from "../../../shared/instances/ssh-wire.ts";
import type { ManagedAccount } from "./managed.ts";

const MARK = / bootseal:[0-9a-f]{16}(?=[ \t\r]*$)/;
/** Millions of short lines could exhaust the memory, and so stop the sync of every other account. */
const MOST_LINES = 65_536;

interface KeyLine {
  /** The key in base64, or empty if the line has none. */
  blob: string;
  /** The line with single spaces between its words. */
  whole: string;
  /** The same, without its options. */
  bare: string;
}

/** Returns a file's text with exactly `keys` as its managed lines. */
export function withKeys(text: string, account: ManagedAccount, keys: string[]): string {
  const found = text === "" ? [] : text.replace(/\n$/, "").split("\n", MOST_LINES + 1);
  if (found.length > MOST_LINES) throw failed(`a key file has more than ${MOST_LINES} lines`);
  const wanted = new Set(keys.map(markFor));
  const lines = markFirstKeys(found, account).filter(
    (line) => markOn(line) === "" || wanted.has(markOn(line)),
  );
  const present = new Set(lines.map(markOn));
  for (const key of keys)
    if (!present.has(markFor(key))) lines.push(lineFor(key, account) + markFor(key));
  if (lines.join("\n") === found.join("\n")) return text;
  return lines.map((line) => `${line}\n`).join("");
}

export function hasAnyKey(text: string, keys: string[]): boolean {
  return keys.some((key) => text.includes(parse(key).blob));
}

/** Marks one line for each key that the first boot installed. Any further copy is the tenant's. */
function markFirstKeys(found: string[], account: ManagedAccount): string[] {
  const marks = new Set(found.map(markOn));
  const exact = new Map<string, string>();
  const loose = new Map<string, string>();
  const owed = new Map<string, number>();
  // A run that was cut short may have marked some already.
  for (const key of account.firstKeys.filter((it) => !marks.has(markFor(it)))) {
    const { blob, whole, bare } = parse(lineFor(key, account));
    exact.set(whole, markFor(key));
    loose.set(bare, markFor(key));
    owed.set(blob, (owed.get(blob) ?? 0) + 1);
  }
  if (owed.size === 0) return found;

  const claimed = new Set<string>();
  const claim = (line: string, isExact: boolean): string => {
    const { blob, whole, bare } = parse(line);
    const mark = isExact ? exact.get(whole) : loose.get(bare);
    const count = owed.get(blob) ?? 0;
    if (mark === undefined || count === 0) return line;
    owed.set(blob, count - 1);
    claimed.add(blob);
    return line + mark;
  };
  // A line with other options counts too, since cloud-init can drop them and a tenant can edit them.
  const lines = found.map((line) => claim(line, true)).map((line) => claim(line, false));

  // cloud-init makes one line of a key that both the record and the tenant gave it.
  const present = new Set(lines.map((line) => parse(line).whole));
  for (const key of new Set(account.ownKeys)) {
    const line = lineFor(key.trim(), account);
    if (claimed.has(parse(line).blob) && !present.has(parse(line).whole)) lines.push(line);
  }
  return lines;
}

function lineFor(key: string, { options }: ManagedAccount): string {
  const line = asLatin1(key);
  return options === "" ? line : `${asLatin1(options)} ${parse(line).bare}`;
}

function parse(line: string): KeyLine {
  const words = line.split(/[ \t\r]+/).filter((word) => word !== "");
  const start = words[0]?.startsWith("#") ? -1 : words.findIndex((word) => isKeyType(word));
  if (start < 0) return { blob: "", whole: "", bare: "" };
  return {
    blob: words[start + 1] ?? "",
    whole: words.join(" "),
    bare: words.slice(start).join(" "),
  };
}

function markFor(key: string): string {
  return ` bootseal:${hash("sha256", key, "hex").slice(0, 16)}`;
}

function markOn(line: string): string {
  return MARK.exec(line)?.[0] ?? "";
}

function asLatin1(text: string): string {
  return Buffer.from(text).toString("latin1");
}
