import { sha256Hex } from "#sha256";
import { type Bytes, concat, toBytes, toText } from "../bytes.ts";
import { BootsealError } from "../errors.ts";
import type { ObjectStore, StoredObject } from "./object-store.ts";

/**
 * A stored object is one line, `bootseal FORMAT KEY SHA256`, and then JSON. The line shows damage,
 * a misplaced object or a newer format before any of it can reach a guest.
 */
export const FORMAT = 2;

const OTHER_WRITE_MS = 500;

// Unlike toText, this does not throw on a damaged line.
const headerDecoder = new TextDecoder("utf-8", { ignoreBOM: true });

export interface Verified<T> {
  value: T;
  /** The SHA-256 of the JSON. Unlike the etag, it is the same in every store. */
  digest: string;
  format: number;
}

export type Stored<T> = Verified<T> & { etag: string };

/** A damaged object has only its etag. */
export type Replaceable<T> = Partial<Stored<T>> & { etag: string };

export interface Checksummed {
  key: string;
  digest: string;
  body: Bytes;
}

export async function withChecksum(
  value: unknown,
  keyFor: (digest: string) => string,
): Promise<Checksummed> {
  const json = toBytes(JSON.stringify(value));
  const digest = await sha256Hex(json);
  const key = keyFor(digest);
  const header = toBytes(`bootseal ${FORMAT} ${key} ${digest}\n`);
  return { key, digest, body: concat([header, json]) };
}

export async function verifyChecksum<T>(key: string, body: Bytes): Promise<Verified<T>> {
  const { json, digest, format } = await verifiedJson(key, body);
  return { value: JSON.parse(toText(json)), digest, format };
}

/** Returns an object's JSON unparsed, or throws if the object is damaged. */
export async function verifiedJson(
  key: string,
  body: Bytes,
): Promise<{ json: Bytes; digest: string; format: number }> {
  const json = body.subarray(body.indexOf(0x0a) + 1);
  const digest = await sha256Hex(json);
  const header = headerOf(body);
  for (let format = FORMAT; format > 0; format--)
    if (header === `bootseal ${format} ${key} ${digest}`) return { json, digest, format };
  const cause = `${key} ${isNewer(body) ? "was written by a newer Bootseal" : "does not match its digest"}`;
  throw new BootsealError("store-damaged", "the store returned a record that cannot be read", {
    cause,
  });
}

function headerOf(body: Bytes): string {
  return headerDecoder.decode(body.subarray(0, Math.max(0, Math.min(body.indexOf(0x0a), 512))));
}

function isNewer(body: Bytes): boolean {
  return Number(/^bootseal (\d+) /.exec(headerOf(body))?.[1]) > FORMAT;
}

export async function readStored<T>(
  store: ObjectStore,
  key: string,
): Promise<Stored<T> | undefined> {
  const object = await store.get(key);
  return object && { ...(await verifyChecksum<T>(key, object.body)), etag: object.etag };
}

/**
 * Reads an object that is about to be replaced. One in a newer format is still an error, since it
 * is whole and replacing it would lose it.
 */
export async function readReplaceable<T>(
  store: ObjectStore,
  key: string,
): Promise<Replaceable<T> | undefined> {
  const object = await store.get(key);
  if (!object) return undefined;
  const whole = await verifyChecksum<T>(key, object.body).catch(async (error) => {
    if (isNewer(object.body)) throw error;
    // One read can be garbled on its way, so the damage counts only if a second read agrees.
    const again = await store.get(key);
    if (!again || (await sha256Hex(again.body)) !== (await sha256Hex(object.body))) throw error;
  });
  return { ...whole, etag: object.etag };
}

/** Replaces `previous`, or creates. Says whether it did, which it has not if another writer came first. */
export async function writeStored<T>(
  store: ObjectStore,
  key: string,
  value: T,
  previous: { etag: string } | undefined,
): Promise<boolean> {
  return store.put(key, (await withChecksum(value, () => key)).body, previous?.etag);
}

/**
 * Stores an object that is named by its digest, unless it is there and whole. So writing it again is
 * how an operator mends a damaged one. Says whether it wrote. `check` runs before a write, and may
 * refuse it.
 */
export async function writeUnchanging(
  store: ObjectStore,
  { key, body }: Checksummed,
  check?: () => Promise<void>,
): Promise<boolean> {
  const isWhole = async (object: StoredObject | undefined): Promise<boolean> =>
    object !== undefined && verifiedJson(key, object.body).then(Boolean, () => false);
  const existing = await store.get(key);
  if (await isWhole(existing)) return false;
  await check?.();
  return store.put(key, body, existing?.etag).catch(async (error) => {
    // Many callers may write the same object at once, and a store may throttle all but the first.
    await new Promise((resolve) => setTimeout(resolve, OTHER_WRITE_MS));
    if (await isWhole(await store.get(key))) return false;
    throw error;
  });
}
