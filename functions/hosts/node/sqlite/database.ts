import { DatabaseSync } from "node:sqlite";

/** Selects a row's etag, which is a UUID, without the padding that may follow it. */
export const ETAG = "substr(etag, 1, 36)";

const LOCK_WAIT_AT_START_MS = 2000;
const LOCK_WAIT_MS = 10;

/** Opens one connection, and creates the table if it is missing. */
export function openDatabase(path: string): DatabaseSync {
  const database = new DatabaseSync(path, { timeout: LOCK_WAIT_AT_START_MS });
  // FULL syncs the log at each commit, so an acknowledged write survives a power cut too.
  // A row that holds a secret is padded by a page, so a new file gets small pages.
  database.exec(`
    PRAGMA page_size = 1024;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS objects (key TEXT PRIMARY KEY, etag TEXT NOT NULL, body BLOB NOT NULL) STRICT;
    PRAGMA busy_timeout = ${LOCK_WAIT_MS};
  `);
  return database;
}
