import { toBytes, toText } from "../bytes.ts";
import { KINDS, LAYOUT } from "./layout.ts";
import { hasAny, type ObjectStore } from "./object-store.ts";

/**
 * A delete leaves no trace, so an object that a store lacks may have been deleted, or may never
 * have arrived. This marker tells the two apart. It says that the store was empty when one export
 * began to fill it, and that nothing has been deleted since.
 */
const MARKER = "restoring";

const markerFor = (exportId: string): string => `export ${exportId}`;

export async function beginRestoreIfEmpty(store: ObjectStore, exportId: string): Promise<void> {
  for (const kind of KINDS) if (await hasAny(store, LAYOUT[kind].prefix)) return;
  // An earlier import may have been cut off between its marker and its first object.
  await store.put(MARKER, toBytes(markerFor(exportId)), (await store.get(MARKER))?.etag);
}

/** Whether each object of this export that the store lacks is known never to have been in it. */
export async function isRestoring(store: ObjectStore, exportId: string): Promise<boolean> {
  const marker = await store.get(MARKER);
  return marker !== undefined && toText(marker.body) === markerFor(exportId);
}

/** Call this before deleting an instance or a channel, or an import could bring it back unasked. */
export async function endRestore(store: ObjectStore): Promise<void> {
  // R2 allows one write a second to a key, so deletes must not all write to this one.
  if (await store.get(MARKER)) await store.delete(MARKER);
}
