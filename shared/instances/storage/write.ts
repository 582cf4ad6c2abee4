import { hasCode } from "../../errors.ts";
import { writeStored } from "../../store/checksummed.ts";
import { CENSUS, INSTANCES, PARTS } from "../../store/layout.ts";
import { deleteAll, listAll, type ObjectStore } from "../../store/object-store.ts";
import { endRestore } from "../../store/restore.ts";
import { newStamp } from "../../store/stamp.ts";
import type { Instance } from "../instance.ts";
import { partPrefix, setApart } from "../parts.ts";
import { encodeEntries, parseEntry } from "./census.ts";
import { beginChange, endChange, keysOf, unfinishedParts } from "./journal.ts";
import {
  changedMeanwhile,
  findPrevious,
  type Previous,
  type StoredInstance,
  unknownInstance,
} from "./read.ts";

interface Writing {
  store: ObjectStore;
  now: () => number;
}

/**
 * Stores an instance in place of `previous`, or throws `conflict`. One conditional write decides
 * it, and whatever that write names is stored before it. `prepare` runs once the census shows that
 * the instance needs its revision, and may refuse.
 */
export async function saveInstance(
  { store, now }: Writing,
  instance: Instance,
  previous: Previous | undefined,
  prepare?: () => Promise<void>,
): Promise<void> {
  const { id } = instance;
  const stamp = newStamp(now());
  const { parts, objects } = await setApart(id, instance.parts, stamp);
  const census = await encodeEntries(instance, stamp);
  const entries = census.map(({ key }) => key);
  const value = { ...instance, parts };
  const added = [...census, ...objects];
  const addedKeys = added.map(({ key }) => key);
  const oldKeys = previous ? await keysOfPrevious(store, id, previous) : [];
  const keys = [...oldKeys, ...addedKeys];
  const note = await beginChange(store, id, stamp, { keys, creates: !previous });
  // The outcome stands even if clearing up fails, since the note then stays.
  const end = (needless: string[], kept: string[]): Promise<void> =>
    endChange(store, note, needless, kept).catch(() => undefined);

  try {
    await Promise.all(added.map(({ key, body }) => store.put(key, body)));
    await prepare?.();
    const wrote = await writeStored(store, INSTANCES + id, { ...value, entries }, previous);
    // A store that repeats a write can report a loss though the first try won.
    if (!wrote && (await findPrevious(store, id))?.entries?.[0] !== entries[0])
      throw changedMeanwhile(id);
  } catch (error) {
    // A write that the store did not answer may still have happened.
    if (!hasCode(error, "store-unavailable")) await end(addedKeys, []);
    throw error;
  }
  await end(oldKeys, keysOf({ value, entries }));
}

/**
 * Deletes an instance, damaged or not, unless `check` throws. Even if there is none, it erases the
 * user-data that an interrupted change left, so that repeating a delete finishes it.
 */
export async function deleteInstance(
  { store, now }: Writing,
  id: string,
  check: (previous: Previous | undefined) => void,
): Promise<void> {
  // These are listed first, so that none can belong to a later instance of the same id.
  const leftovers = await unfinishedParts(store, id, now());
  const previous = await findPrevious(store, id);
  check(previous);
  if (previous) {
    const keys = await keysOfPrevious(store, id, previous);
    await endRestore(store);
    const note = await beginChange(store, id, newStamp(now()), { keys, creates: false });
    const wasDeleted = await store.delete(INSTANCES + id, previous.etag);
    const { parts = [], entries = [] } = Object.groupBy(wasDeleted ? keys : [], (key) =>
      key.startsWith(PARTS) ? "parts" : "entries",
    );
    // The caller is told if user-data stays, but not of any other failure to clear up.
    await deleteAll(store, parts);
    await endChange(store, note, entries, []).catch(() => undefined);
    if (!wasDeleted) throw changedMeanwhile(id);
  }
  await deleteAll(store, leftovers);
  if (!previous) throw unknownInstance(id);
}

/** A damaged instance cannot name its objects, so they are searched for. */
async function keysOfPrevious(
  store: ObjectStore,
  id: string,
  previous: Previous,
): Promise<string[]> {
  if (previous.value) return keysOf(previous as StoredInstance);
  const entries = (await listAll(store, CENSUS)).filter((key) => parseEntry(key).id === id);
  return [...entries, ...(await listAll(store, partPrefix(id)))];
}
