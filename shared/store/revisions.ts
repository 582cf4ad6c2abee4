import type { Catalog } from "../catalog/catalog.ts";
import { parseCatalog } from "../catalog/parse.ts";
import { BootsealError, hasCode } from "../errors.ts";
import { type Checksummed, verifiedJson, withChecksum, writeUnchanging } from "./checksummed.ts";
import { forgetPruned, holdRevision, wasPruned } from "./holds.ts";
import { hasAny, type ObjectStore } from "./object-store.ts";

export const REVISIONS = "revisions/";
export const REVISION = /^[0-9a-f]{64}$/;

// This is the `cause` of the error for a revision that was pruned.
const PRUNE = "a prune";

/** The digest in the result is the revision. */
export function encodeRevision(catalog: Catalog): Promise<Checksummed> {
  return withChecksum(catalog, (digest) => REVISIONS + digest);
}

/** Stores a catalog, and holds it back from a prune until it has been published. */
export async function saveRevision(
  store: ObjectStore,
  catalog: Catalog,
  now: number,
): Promise<{ revision: string; created: boolean }> {
  const encoded = await encodeRevision(catalog);
  await holdRevision(store, encoded.digest, "upload", now);
  const created = await writeUnchanging(store, encoded);
  await forgetPruned(store, encoded.digest);
  return { revision: encoded.digest, created };
}

/** Checks that a revision exists, without reading it. A cache may still hold a pruned one. */
export async function requireRevision(store: ObjectStore, revision: string): Promise<void> {
  if (!(await hasAny(store, REVISIONS + revision))) throw await unknownRevision(store, revision);
}

async function unknownRevision(store: ObjectStore, revision: string): Promise<BootsealError> {
  const message = `there is no revision ${revision}`;
  if (!(await wasPruned(store, revision))) return new BootsealError("unknown-revision", message);
  return new BootsealError("unknown-revision", `${message}, since it was pruned; name another`, {
    cause: PRUNE,
  });
}

/** Whether an error says that a revision is unknown because a prune removed it. */
export function isCausedByPrune(error: unknown): boolean {
  return error instanceof BootsealError && error.cause === PRUNE;
}

export async function loadRevision(store: ObjectStore, revision: string): Promise<Catalog> {
  const stored = await store.get(REVISIONS + revision);
  if (!stored) throw await unknownRevision(store, revision);
  return parseCatalog((await verifiedJson(REVISIONS + revision, stored.body)).json);
}

/**
 * Turns `unknown-revision` into `store-damaged`, for a revision that a channel or an instance
 * names. Its absence is the store's fault and not the caller's.
 */
export function asStoreFault(error: unknown): never {
  if (!hasCode(error, "unknown-revision")) throw error;
  throw new BootsealError("store-damaged", "the store has lost a revision that is in use", {
    cause: error.message,
  });
}
