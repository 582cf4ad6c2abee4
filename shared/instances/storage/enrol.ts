// Instances in format 1 are not in the census. The first call that needs it whole adds them, by
// storing each one again in the current format.
import { forEachAtOnce } from "../../at-once.ts";
import { BootsealError, hasCode } from "../../errors.ts";
import { readReplaceable, writeStored } from "../../store/checksummed.ts";
import { INSTANCES } from "../../store/layout.ts";
import { hasAny, type ObjectStore } from "../../store/object-store.ts";
import { findPrevious } from "./read.ts";
import { saveInstance } from "./write.ts";

const PROGRESS = "enrolled";
// One instance in format 1 can take several MiB of a Worker's memory.
const AT_ONCE = 4;
const PAGE = 100;
const WORK_MS = 10_000;

interface Progress {
  isDone: boolean;
  count: number;
  cursor?: string | undefined;
}

/** Spares a new store from ever being searched for instances in format 1. */
export async function enrolIfEmpty(store: ObjectStore): Promise<void> {
  if ((await hasAny(store, PROGRESS)) || (await hasAny(store, INSTANCES))) return;
  await writeStored<Progress>(store, PROGRESS, { isDone: true, count: 0 }, undefined);
}

/** Returns once every instance is in the census. Throws `indexing` if that needs another call. */
export async function enrolAll(services: { store: ObjectStore; now: () => number }): Promise<void> {
  const { store, now } = services;
  const saved = await readReplaceable<Progress>(store, PROGRESS);
  let progress = saved?.value ?? { isDone: false, count: 0 };
  if (progress.isDone) return;

  async function enrol(key: string): Promise<void> {
    const stored = await findPrevious(store, key.slice(INSTANCES.length));
    if (!stored?.value || stored.entries?.length) return;
    await saveInstance(services, stored.value, stored).catch((error) => {
      // Whoever changed it first has enrolled it.
      if (!hasCode(error, "conflict")) throw error;
    });
  }

  try {
    for (const end = now() + WORK_MS; !progress.isDone && now() < end; ) {
      const { keys, cursor } = await store.list(INSTANCES, PAGE, progress.cursor);
      await forEachAtOnce(keys, AT_ONCE, enrol);
      progress = { isDone: !cursor, count: progress.count + keys.length, cursor };
    }
  } finally {
    await writeStored(store, PROGRESS, progress, saved);
  }
  if (progress.isDone) return;
  const message = `the broker is indexing the instances of an earlier release, and has done ${progress.count}; call again`;
  throw new BootsealError("indexing", message);
}
