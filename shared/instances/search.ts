import { base64url } from "jose";
import * as z from "zod";
import { toText } from "../bytes.ts";
import { BootsealError } from "../errors.ts";
import { type Selector, selectorFrom } from "../selector/selector.ts";
import { CENSUS, INSTANCES } from "../store/layout.ts";
import { LONGEST_PAGE, type ObjectStore, READS_AT_ONCE } from "../store/object-store.ts";
import type { Instance } from "./instance.ts";
import type { State } from "./life.ts";
import { censusPrefix, parseEntry, UNCOUNTED } from "./storage/census.ts";
import { findPrevious } from "./storage/read.ts";

// A Worker may call its store only so often in one request.
const MOST_CALLS = 2000;

interface Filter {
  state?: State | undefined;
  revision?: string | undefined;
  /** What the instance's selector must have, such as its `os` and labels. */
  values: Selector["values"];
  /** The broker's default labels, which an instance has unless its record says otherwise. */
  defaults: Selector["values"];
}

/** `instance` is absent if it is damaged, which only a search with no filter shows. */
export interface Found {
  id: string;
  instance: Instance | undefined;
}

/** The store's cursor for a page of keys, and the last key of that page that has been looked at. */
const positionSchema = z.object({ page: z.string().optional(), after: z.string() });
type Position = z.output<typeof positionSchema>;

/**
 * Finds up to `limit` instances. A state or a revision narrows the search through the census, so
 * that only the instances which have it are read.
 */
export async function searchInstances(
  store: ObjectStore,
  filter: Filter,
  limit: number,
  cursor: string | undefined,
): Promise<{ found: Found[]; cursor: string | undefined }> {
  const { state, revision, values, defaults } = filter;
  const prefix = revision ? censusPrefix(revision) : state ? CENSUS : INSTANCES;
  const isCensus = prefix !== INSTANCES;

  function mayMatch(key: string): boolean {
    if (!state) return true;
    const entry = parseEntry(key);
    // Over all revisions, an instance with two entries must be found once.
    return entry.state === state && (revision !== undefined || entry.digest !== UNCOUNTED);
  }

  async function examine(key: string): Promise<Found[]> {
    const id = isCensus ? parseEntry(key).id : key.slice(prefix.length);
    const stored = await findPrevious(store, id);
    // An instance that is being changed has a second entry, which does not count.
    if (!stored || (isCensus && !stored.entries?.includes(key))) return [];
    const instance = stored.value;
    const has = instance && selectorFrom(instance.record.selector, defaults).values;
    const matches = [...values].every(([field, value]) => has?.get(field) === value);
    return matches ? [{ id, instance }] : [];
  }

  const found: Found[] = [];
  let position: Position | undefined = cursor ? parseCursor(cursor) : { after: "" };
  let calls = 0;
  const mayGoOn = (): boolean => found.length < limit && calls < MOST_CALLS;
  while (position && mayGoOn()) {
    const start: Position = position;
    const { keys, cursor: next } = await store.list(prefix, LONGEST_PAGE, start.page);
    calls++;
    const waiting: string[] = keys.filter((key) => key > start.after && mayMatch(key));
    while (waiting.length > 0 && mayGoOn()) {
      const batch: string[] = waiting.splice(0, Math.min(READS_AT_ONCE, limit - found.length));
      found.push(...(await Promise.all(batch.map(examine))).flat());
      calls += batch.length;
      position = { page: start.page, after: batch.at(-1) as string };
    }
    if (waiting.length === 0) position = next ? { page: next, after: position.after } : undefined;
  }
  found.sort((a, b) => (a.id < b.id ? -1 : 1));
  return { found, cursor: position && base64url.encode(JSON.stringify(position)) };
}

function parseCursor(cursor: string): Position {
  try {
    return positionSchema.parse(JSON.parse(toText(base64url.decode(cursor))));
  } catch {
    throw new BootsealError("invalid-request", "the cursor is not from a page of this search");
  }
}
