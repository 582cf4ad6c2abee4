import type { DatabaseSync } from "node:sqlite";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Bytes } from "../../../../shared/bytes.ts";
import { BASES, INSTANCES, PARTS } from "../../../../shared/store/layout.ts";
import { REVISIONS } from "../../../../shared/store/revisions.ts";
import { ETAG } from "./database.ts";

/** Everything that may wait for a lock or for the disk. */
export type Change =
  | { kind: "put"; key: string; body: Bytes; etag: string | undefined }
  | { kind: "delete"; key: string; etag: string | undefined }
  | { kind: "empty-log" }
  | { kind: "close" };

/** Makes a change, and says whether its condition held. */
export type Writer = (change: Change) => Promise<boolean>;

type RowChange = Extract<Change, { key: string }>;

interface Batch {
  changes: RowChange[];
  held: Promise<boolean[]>;
  erased?: Promise<void>;
}

// These objects can hold secrets, so no copy of one may outlive it.
const ERASABLE = [INSTANCES, PARTS, REVISIONS, BASES];
const SQLITE_BUSY = 5;
const PATIENCE_MS = 5000;
const RETRY_MS = 10;
const LATE_ERASURE_MS = 1000;

/** Makes a writer that leaves no copy of a deleted or replaced secret in any of the database's files. */
export function createWriter(database: DatabaseSync): Writer {
  // When SQLite rearranges a page of rows, it can leave stale copies there that secure_delete never
  // clears. A page's worth of padding pushes a body out into pages of its own, which it does clear.
  const padding = " ".repeat(database.prepare("PRAGMA page_size").get()?.page_size as number);
  const insert = database.prepare(
    "INSERT INTO objects (etag, body, key) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
  );
  const update = database.prepare(
    `UPDATE objects SET etag = ?, body = ? WHERE key = ? AND ${ETAG} = ?`,
  );
  const remove = database.prepare(
    `DELETE FROM objects WHERE key = ? AND ${ETAG} = coalesce(?, ${ETAG})`,
  );
  const checkpoint = database.prepare("PRAGMA wal_checkpoint(TRUNCATE)");
  const anyRow = database.prepare("SELECT 1 FROM objects LIMIT 1");
  const version = database.prepare("PRAGMA user_version");
  let batch: Batch | undefined;
  let lateErasure: NodeJS.Timeout | undefined;

  /** Moves the write-ahead log, which holds earlier versions of rows, into the main file. */
  async function emptyLog(): Promise<void> {
    clearTimeout(lateErasure);
    try {
      await patiently(() => {
        if (!checkpoint.get()?.busy) return;
        const message = "another program is using the database, so its -wal file cannot be emptied";
        throw Object.assign(new Error(message), { errcode: SQLITE_BUSY });
      });
    } catch (error) {
      // The caller's retry would find nothing left to delete, so this does not wait for one.
      clearTimeout(lateErasure);
      lateErasure = setTimeout(() => emptyLog().catch(() => undefined), LATE_ERASURE_MS).unref();
      throw error;
    }
  }

  /** Pads the rows of a file that was written without padding, and drops their stale copies. */
  function padOldRows(): void {
    if (version.get()?.user_version !== 0) return;
    const pad = database.prepare(
      `UPDATE objects SET etag = ${ETAG} || ? WHERE key GLOB ? AND etag = ${ETAG}`,
    );
    for (const prefix of ERASABLE) pad.run(padding, `${prefix}*`);
    database.exec("VACUUM; PRAGMA user_version = 1");
  }

  function execute(change: RowChange): boolean {
    const { key, etag } = change;
    if (change.kind === "delete") return remove.run(key, etag ?? null).changes > 0 || !etag;
    const { body } = change;
    const next = crypto.randomUUID() + (isErasable(key) ? padding : "");
    return (etag ? update.run(next, body, key, etag) : insert.run(next, body, key)).changes > 0;
  }

  /** Says of each change whether its condition held. */
  function executeAll(changes: RowChange[]): boolean[] {
    // A new file is marked as padded while that costs nothing.
    if (changes.some(erases) || !anyRow.get()) padOldRows();
    database.exec("BEGIN IMMEDIATE");
    try {
      const held = changes.map(execute);
      database.exec("COMMIT");
      return held;
    } finally {
      if (database.isTransaction) database.exec("ROLLBACK");
    }
  }

  /** Changes that arrive together share one transaction, and so one wait for the disk. */
  function beginBatch(): Batch {
    const changes: RowChange[] = [];
    const held = setImmediate().then(() => {
      batch = undefined;
      return patiently(() => executeAll(changes));
    });
    return { changes, held };
  }

  return async (change) => {
    if (change.kind === "empty-log") return emptyLog().then(() => true);
    if (change.kind === "close") {
      await emptyLog().finally(() => {
        clearTimeout(lateErasure);
        database.close();
      });
      return true;
    }
    batch ??= beginBatch();
    const own = batch;
    const index = own.changes.push(change) - 1;
    const held = (await own.held)[index] as boolean;
    if (held && erases(change)) {
      own.erased ??= emptyLog();
      await own.erased;
    }
    return held;
  };
}

function isErasable(key: string): boolean {
  return ERASABLE.some((prefix) => key.startsWith(prefix));
}

function erases({ kind, key, etag }: RowChange): boolean {
  return isErasable(key) && (kind === "delete" || etag !== undefined);
}

/**
 * Repeats a step while another connection holds a lock. SQLite's own wait would stop the thread, so
 * that the waits of queued writes would add up.
 */
async function patiently<T>(step: () => T): Promise<T> {
  for (const end = performance.now() + PATIENCE_MS; ; await sleep(RETRY_MS)) {
    try {
      return step();
    } catch (error) {
      // The upper bytes say which kind of lock it was.
      const isLocked = ((error as { errcode: number }).errcode & 0xff) === SQLITE_BUSY;
      if (!isLocked || performance.now() > end) throw error;
    }
  }
}
