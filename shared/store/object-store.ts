import { forEachAtOnce } from "../at-once.ts";
import type { Bytes } from "../bytes.ts";
import { within } from "../deadline.ts";
import { BootsealError, messageOf } from "../errors.ts";

export interface StoredObject {
  body: Bytes;
  /** Changes whenever the body does. */
  etag: string;
}

export interface KeyPage {
  keys: string[];
  /** Present while there may be more. */
  cursor?: string | undefined;
}

/** All that Bootseal asks of storage. Reads must see every acknowledged write. */
export interface ObjectStore {
  /** Returns nothing if there is no such object. Every method rejects if the store fails. */
  get(key: string): Promise<StoredObject | undefined>;
  /**
   * Writes only if the object still has `etag` or, given none, does not exist. Says whether it
   * wrote. The body must not be empty, since the R2 store marks a deleted object that way.
   */
  put(key: string, body: Bytes, etag?: string): Promise<boolean>;
  /** Deletes only if the object still has `etag`, where one is given. Says whether that held. */
  delete(key: string, etag?: string): Promise<boolean>;
  /** Lists up to `limit` keys in order. `cursor` is from the previous page. */
  list(prefix: string, limit: number, cursor?: string): Promise<KeyPage>;
}

/** The most keys that R2 lists at once. */
export const LONGEST_PAGE = 1000;
/** A Worker keeps no more connections than this open at once. */
export const READS_AT_ONCE = 6;
const DELETES_AT_ONCE = 16;

export async function listAll(store: ObjectStore, prefix: string): Promise<string[]> {
  const all: string[] = [];
  let cursor: string | undefined;
  do {
    const page: KeyPage = await store.list(prefix, LONGEST_PAGE, cursor);
    all.push(...page.keys);
    cursor = page.cursor;
  } while (cursor);
  return all;
}

/** A page may be empty and still not be the last. */
export async function hasAny(store: ObjectStore, prefix: string): Promise<boolean> {
  let page = await store.list(prefix, 1);
  while (page.keys.length === 0 && page.cursor)
    page = await store.list(prefix, LONGEST_PAGE, page.cursor);
  return page.keys.length > 0;
}

export function deleteAll(store: ObjectStore, keys: Iterable<string>): Promise<void> {
  return forEachAtOnce(keys, DELETES_AT_ONCE, (key) => store.delete(key));
}

// This is less than the 10 s for which Ignition waits for a reply's headers.
export const READ_DEADLINE_MS = 8_000;
const WRITE_DEADLINE_MS = 30_000;

/** Turns every failure or long silence of a store into `store-unavailable`. */
export function withDeadlines(store: ObjectStore): ObjectStore {
  return {
    get: (key) => bounded(READ_DEADLINE_MS, () => store.get(key)),
    list: (prefix, limit, cursor) =>
      bounded(READ_DEADLINE_MS, () => store.list(prefix, limit, cursor)),
    put: (key, body, etag) => bounded(WRITE_DEADLINE_MS, () => store.put(key, body, etag)),
    delete: (key, etag) => bounded(WRITE_DEADLINE_MS, () => store.delete(key, etag)),
  };
}

async function bounded<T>(milliseconds: number, operation: () => Promise<T>): Promise<T> {
  try {
    return await within(milliseconds, operation());
  } catch (error) {
    throw new BootsealError("store-unavailable", "the store is unavailable; try again", {
      cause: messageOf(error),
    });
  }
}
