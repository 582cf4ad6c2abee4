import { fromBase64 } from "../base64.ts";
import { type Bytes, sha256Hex, toBytes } from "../bytes.ts";
import { type Checksummed, withChecksum } from "../store/checksummed.ts";
import { PARTS } from "../store/layout.ts";
import type { Difference } from "./difference.ts";

// A part that is longer than this in JSON gets an object of its own.
const LONGEST_INLINE = 4096;
// This many base64 digits show how the user-data is encoded.
const USER_DATA_START = 20;

/** The parts of an instance that can be large, and that most requests do not need. */
export interface PartValues {
  userData: string;
  networkConfig: string;
  platform: Record<string, string>;
  /** The JSON of the instance's platform data. */
  rendered: Difference;
}
export type PartName = keyof PartValues;

export interface Digest {
  size: number;
  sha256: string;
}

/** What is known of each part without reading it. */
interface Outlines {
  userData: Digest & { start: string };
  networkConfig: Digest;
  platform: Record<string, Digest>;
  rendered: null;
}

export type Part<Name extends PartName> =
  { value: PartValues[Name] } | { key: string; outline: Outlines[Name] };
export type Parts = { [Name in PartName]?: Part<Name> | undefined };

const OUTLINERS: { [Name in PartName]: (value: PartValues[Name]) => Promise<Outlines[Name]> } = {
  userData: async (base64) => ({
    ...(await digestOf(fromBase64(base64))),
    start: base64.slice(0, USER_DATA_START),
  }),
  networkConfig: (text) => digestOf(toBytes(text)),
  platform: async (files) => {
    const digests = Object.entries(files).map(async ([name, text]) => [
      name,
      await digestOf(toBytes(text)),
    ]);
    return Object.fromEntries(await Promise.all(digests));
  },
  rendered: async () => null,
};
export const PART_NAMES = Object.keys(OUTLINERS) as PartName[];

async function digestOf(bytes: Bytes): Promise<Digest> {
  return { size: bytes.length, sha256: await sha256Hex(bytes) };
}

export function toParts(
  values: { [Name in PartName]?: PartValues[Name] | null | undefined },
): Parts {
  const present = PART_NAMES.filter((name) => (values[name] ?? null) !== null);
  return Object.fromEntries(present.map((name) => [name, { value: values[name] }]));
}

export async function outlineOf<Name extends PartName>(
  parts: Parts,
  name: Name,
): Promise<Outlines[Name] | undefined> {
  const part = parts[name] as Part<Name> | undefined;
  return part && ("key" in part ? part.outline : OUTLINERS[name](part.value));
}

/** The keys of the parts that are stored apart. */
export function partKeys(parts: Parts): string[] {
  return Object.values(parts).flatMap((part) => (part && "key" in part ? part.key : []));
}

export function partPrefix(id: string): string {
  return `${PARTS}${id}/`;
}

/** Moves the large parts into objects, whose keys no other write uses. */
export async function setApart(
  id: string,
  given: Parts,
  stamp: string,
): Promise<{ parts: Parts; objects: Checksummed[] }> {
  const parts = { ...given };
  const objects: Checksummed[] = [];
  for (const name of PART_NAMES) {
    const part = given[name];
    if (!part || "key" in part || JSON.stringify(part.value).length <= LONGEST_INLINE) continue;
    const key = `${partPrefix(id)}${stamp}.${name}`;
    objects.push(await withChecksum(part.value, () => key));
    Object.assign(parts, { [name]: { key, outline: await outlineOf(given, name) } });
  }
  return { parts, objects };
}
