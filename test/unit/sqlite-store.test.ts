import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { openSqliteStore } from "../../functions/hosts/node/sqlite-store.ts";
import { outputOf } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

const newPath = async () => join(await scratchFolder("sqlite"), "bootseal.db");
const bytes = (text) => new TextEncoder().encode(text);

/** Another process does the reading, since closing a file would drop this one's locks on it. */
async function marksOnDisk(path) {
  const found = await outputOf(["sh", "-c", `cat "$0"* | grep -aoE '<[0-9]+>' | sort -u`, path]);
  return found.split("\n").filter(Boolean).sort();
}

/** Writes and deletes records of mixed sizes, which makes SQLite move rows between pages. */
async function churn(write) {
  const live = new Map();
  let state = 1;
  const random = (bound) => {
    state = (state * 48271) % 2147483647;
    return state % bound;
  };
  for (let step = 0; step < 3000; step++) {
    const key = `instances/${random(300)}`;
    const mark = random(10) < 4 ? undefined : `<${step}>`;
    await write(key, mark && bytes(mark.repeat(1 + random(250))));
    live.set(key, mark);
  }
  return [...live.values()].filter(Boolean).sort();
}

test("no file holds any part of a record that was deleted or replaced", async () => {
  const path = await newPath();
  await using store = openSqliteStore(path);
  const live = await churn(async (key, body) =>
    body ? store.put(key, body, (await store.get(key))?.etag) : store.delete(key),
  );
  expect(await marksOnDisk(path)).toEqual(live);
});

test("the first deletion clears the stale copies in a file that has no padding", async () => {
  const path = await newPath();
  const old = new DatabaseSync(path);
  old.exec(`PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
    CREATE TABLE objects (key TEXT PRIMARY KEY, etag TEXT NOT NULL, body BLOB NOT NULL) STRICT`);
  const put = old.prepare(
    "INSERT INTO objects VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
  );
  const remove = old.prepare("DELETE FROM objects WHERE key = ?");
  const etag = crypto.randomUUID();
  const live = await churn((key, body) => (body ? put.run(key, etag, body) : remove.run(key)));
  put.run("instances/last", etag, bytes("last"));
  old.close();
  expect(await marksOnDisk(path)).not.toEqual(live);

  await using store = openSqliteStore(path);
  expect(await store.delete("instances/last", etag)).toBe(true);
  expect(await marksOnDisk(path)).toEqual(live);
});

test("reads go on while a write waits for a lock, and the write lands once that is freed", async () => {
  const path = await newPath();
  await using store = openSqliteStore(path);
  await store.put("a", bytes("a"));
  using other = new DatabaseSync(path);
  other.exec("BEGIN IMMEDIATE");
  const writing = store.put("b", bytes("b"));
  expect((await store.list("", 10)).keys).toEqual(["a"]);
  other.exec("COMMIT");
  expect(await writing).toBe(true);
});

test("a deletion that a reader keeps from being erased fails, and is erased when the reader ends", async () => {
  const path = await newPath();
  await using store = openSqliteStore(path);
  await store.put("instances/a", bytes("<1>"));
  using other = new DatabaseSync(path);
  other.exec("BEGIN; SELECT * FROM objects");
  await expect(store.delete("instances/a")).rejects.toThrow("another program");
  other.exec("COMMIT");
  await expect.poll(() => marksOnDisk(path)).toEqual([]);
});

test("a deletion that a crash left in the log is erased at the next start", async () => {
  const [path, crashed] = [await newPath(), await newPath()];
  await openSqliteStore(path)[Symbol.asyncDispose]();
  using other = new DatabaseSync(path);
  other.exec(`PRAGMA secure_delete = ON;
    INSERT INTO objects VALUES ('instances/a', '', CAST('<1>' AS BLOB)); DELETE FROM objects`);
  for (const suffix of ["", "-wal"]) copyFileSync(path + suffix, crashed + suffix);
  expect(await marksOnDisk(crashed)).toEqual(["<1>"]);
  await using _ = openSqliteStore(crashed);
  await expect.poll(() => marksOnDisk(crashed)).toEqual([]);
});
