// This keeps a prune from removing a revision that something is about to use. Each side first
// leaves its mark and then looks for the other's, so at least one of them sees the other and yields.
// The mark of a publish is a hold, and that of a registration is its entry in the census.
import { toBytes, toText } from "../bytes.ts";
import { BootsealError, hasCode } from "../errors.ts";
import { deleteAll, hasAny, listAll, type ObjectStore } from "./object-store.ts";
import { isAbandoned, newStamp } from "./stamp.ts";

const HOLDS = "holds/";
const PRUNING = "pruning/";
const PRUNED = "pruned/";

/** An upload's hold lasts until a channel has moved to the revision. A move releases its own. */
type Purpose = "upload" | "move";

/** Returns the hold's key. */
export async function holdRevision(
  store: ObjectStore,
  revision: string,
  purpose: Purpose,
  now: number,
): Promise<string> {
  const key = `${HOLDS}${revision}/${purpose},${newStamp(now)}`;
  await store.put(key, toBytes(purpose));
  await refuseIfPruning(store, revision, now).catch(async (error) => {
    await store.delete(key);
    throw error;
  });
  return key;
}

/** Holds a revision while a channel moves to it. After that the channel keeps it. */
export async function whileHolding(
  store: ObjectStore,
  revision: string,
  now: number,
  move: () => Promise<void>,
): Promise<void> {
  const hold = await holdRevision(store, revision, "move", now);
  await move().catch(async (error) => {
    // A write that the store did not answer may still happen, so its hold stays.
    if (!hasCode(error, "store-unavailable")) await store.delete(hold);
    throw error;
  });
  // The move stands even if this fails, since a hold runs out by itself.
  await listAll(store, `${HOLDS}${revision}/upload,`)
    .then((uploads) => deleteAll(store, [hold, ...uploads]))
    .catch(() => undefined);
}

/** Returns the revisions that are held, and the keys of the holds that have run out. */
export async function listHolds(
  store: ObjectStore,
  now: number,
): Promise<{ held: Set<string>; expired: string[] }> {
  const { live = [], expired = [] } = Object.groupBy(await listAll(store, HOLDS), (key) =>
    isAbandoned(key.slice(key.indexOf(",") + 1), now) ? "expired" : "live",
  );
  return { held: new Set(live.map((key) => key.split("/")[1] as string)), expired };
}

/** Call this after leaving a mark, and before checking that the revision exists. */
export async function refuseIfPruning(
  store: ObjectStore,
  revision: string,
  now: number,
): Promise<void> {
  const mark = await store.get(PRUNING + revision);
  if (mark && !isAbandoned(toText(mark.body), now))
    throw new BootsealError("busy", `a prune is at work on revision ${revision}; try again`);
}

/** Leaves a prune's mark, unless another prune's is there. Says whether it did. */
export async function beginPruning(
  store: ObjectStore,
  revision: string,
  now: number,
): Promise<boolean> {
  const other = await store.get(PRUNING + revision);
  if (other && !isAbandoned(toText(other.body), now)) return false;
  return store.put(PRUNING + revision, toBytes(newStamp(now)), other?.etag);
}

export async function endPruning(store: ObjectStore, revision: string): Promise<void> {
  await store.delete(PRUNING + revision);
}

/** Remembers that a revision was removed on purpose, so that it is not taken for a lost one. */
export async function notePruned(store: ObjectStore, revision: string): Promise<void> {
  await store.put(PRUNED + revision, toBytes("pruned"));
}

/** Call this once a revision has been stored again. */
export async function forgetPruned(store: ObjectStore, revision: string): Promise<void> {
  if (await hasAny(store, PRUNED + revision)) await store.delete(PRUNED + revision);
}

export async function wasPruned(store: ObjectStore, revision: string): Promise<boolean> {
  return (await store.get(PRUNED + revision)) !== undefined;
}
