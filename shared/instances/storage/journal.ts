// A change to an instance writes several objects, and a store changes only one at a time. So each
// change first leaves a note that names the objects that it adds or makes needless, and removes the
// note last. While an instance has a note, only the instance itself says which of those count.
import { readStored, writeStored } from "../../store/checksummed.ts";
import { JOURNAL, PARTS } from "../../store/layout.ts";
import { deleteAll, listAll, type ObjectStore } from "../../store/object-store.ts";
import { isAbandoned } from "../../store/stamp.ts";
import { partKeys } from "../parts.ts";
import { findPrevious, type StoredInstance } from "./read.ts";

export interface Note {
  keys: string[];
  /** The change expects no instance, so it can still succeed after a delete. */
  creates: boolean;
}

/** The other objects that belong to an instance. */
export function keysOf({ value, entries }: Omit<StoredInstance, "etag">): string[] {
  return [...partKeys(value.parts), ...entries];
}

/** Returns the note's key. */
export async function beginChange(
  store: ObjectStore,
  id: string,
  stamp: string,
  note: Note,
): Promise<string> {
  const key = `${JOURNAL}${id},${stamp}`;
  await writeStored(store, key, note, undefined);
  return key;
}

export async function endChange(
  store: ObjectStore,
  noteKey: string,
  keys: string[],
  kept: string[],
): Promise<void> {
  await deleteAll(store, new Set(keys).difference(new Set(kept)));
  await store.delete(noteKey);
}

/** The ids of the instances that are being changed, or whose change was cut short. */
export async function changingIds(store: ObjectStore): Promise<Set<string>> {
  return new Set((await listAll(store, JOURNAL)).map((key) => parseKey(key).id));
}

/** The parts that unfinished changes name, and that nothing can need once the instance is gone. */
export async function unfinishedParts(
  store: ObjectStore,
  id: string,
  now: number,
): Promise<string[]> {
  const parts: string[] = [];
  for (const key of await listAll(store, `${JOURNAL}${id},`)) {
    const note = (await readStored<Note>(store, key))?.value;
    if (note && (!note.creates || isAbandoned(parseKey(key).stamp, now)))
      parts.push(...note.keys.filter((it) => it.startsWith(PARTS)));
  }
  return parts;
}

/** Clears up after the changes that a crash or an outage cut short. */
export async function endAbandonedChanges(store: ObjectStore, now: number): Promise<void> {
  for (const key of await listAll(store, JOURNAL)) {
    const { id, stamp } = parseKey(key);
    if (!isAbandoned(stamp, now)) continue;
    const [note, stored] = await Promise.all([
      readStored<Note>(store, key),
      findPrevious(store, id),
    ]);
    // A damaged instance cannot say which objects are its own.
    if (!note || (stored && !stored.value)) continue;
    await endChange(store, key, note.value.keys, stored ? keysOf(stored as StoredInstance) : []);
  }
}

function parseKey(key: string): { id: string; stamp: string } {
  const [id = "", stamp = ""] = key.slice(JOURNAL.length).split(",");
  return { id, stamp };
}
