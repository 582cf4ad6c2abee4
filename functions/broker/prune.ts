import { censusPrefix } from "../../shared/instances/storage/census.ts";
import { enrolAll } from "../../shared/instances/storage/enrol.ts";
import { endAbandonedChanges } from "../../shared/instances/storage/journal.ts";
import { CHANNELS, findChannel, recentRevisions } from "../../shared/store/channels.ts";
import { beginPruning, endPruning, listHolds, notePruned } from "../../shared/store/holds.ts";
import { BASES } from "../../shared/store/layout.ts";
import { deleteAll, hasAny, listAll } from "../../shared/store/object-store.ts";
import { REVISIONS } from "../../shared/store/revisions.ts";
import { ABANDONED_AFTER_MINUTES } from "../../shared/store/stamp.ts";
import type { Services } from "./context.ts";

// One call must end well before its marks count as abandoned.
const MOST_REVISIONS = 50;
const WORK_MS = 20_000;

interface Pruned {
  removed: string[];
  kept: { revision: string; reason: string }[];
  more: boolean;
}

/** Removes revisions that nothing needs. `keep` is how many earlier ones of each channel stay. */
export async function prune(
  services: Services,
  { dryRun, keep }: { dryRun: boolean; keep: number },
): Promise<Pruned> {
  const { store, now } = services;
  await enrolAll(services);
  if (!dryRun) {
    await endAbandonedChanges(store, now());
    await deleteAll(store, (await listHolds(store, now())).expired);
  }
  const revisions = (await listAll(store, REVISIONS)).map((key) => key.slice(REVISIONS.length));
  const kept = await findNeeded(services, revisions, keep);
  const needless = revisions.filter((revision) => !kept.has(revision));
  const removed = dryRun ? needless : await remove(services, needless, keep, kept);
  return {
    removed,
    kept: Array.from(kept, ([revision, reason]) => ({ revision, reason })),
    more: removed.length + kept.size < revisions.length,
  };
}

/** Removes some of the candidates. Those that turn out to be needed are added to `kept`. */
async function remove(
  services: Services,
  candidates: string[],
  keep: number,
  kept: Map<string, string>,
): Promise<string[]> {
  const { store, now } = services;
  const end = now() + WORK_MS;
  const marked: string[] = [];
  const removed: string[] = [];
  try {
    for (const revision of candidates) {
      if (marked.length === MOST_REVISIONS || now() > end) break;
      if (await beginPruning(store, revision, now())) marked.push(revision);
      else kept.set(revision, "another prune is at work on it");
    }
    // Something may have begun to use a revision before its mark was left, so this looks again.
    for (const need of await findNeeded(services, marked, keep)) kept.set(...need);
    for (const revision of marked.filter((it) => !kept.has(it))) {
      if (removed.length > 0 && now() > end) break;
      await notePruned(store, revision);
      // The revision goes last, so that a prune that is cut short finds the rest next time.
      await deleteAll(store, await listAll(store, BASES + revision));
      await store.delete(REVISIONS + revision);
      removed.push(revision);
    }
  } finally {
    await Promise.all(marked.map((revision) => endPruning(store, revision)));
  }
  return removed;
}

/** Says why each of the revisions that must stay has to. A damaged channel is an error. */
async function findNeeded(
  { store, now }: Services,
  revisions: string[],
  keep: number,
): Promise<Map<string, string>> {
  // A publish moves its channel before it releases its hold, so the holds are read first.
  const { held } = await listHolds(store, now());
  const served = new Map<string, string>();
  const recent = new Map<string, string>();
  for (const key of await listAll(store, CHANNELS)) {
    const name = key.slice(CHANNELS.length);
    const channel = await findChannel(store, name);
    if (!channel) continue;
    served.set(channel.revision, `${name} serves it`);
    for (const revision of recentRevisions(channel, keep))
      recent.set(revision, `it is in the recent history of ${name}`);
  }

  const needed = new Map<string, string>();
  for (const revision of revisions) {
    const reason =
      served.get(revision) ??
      ((await hasAny(store, censusPrefix(revision))) ? "an instance has it" : recent.get(revision));
    if (reason) needed.set(revision, reason);
    else if (held.has(revision))
      needed.set(revision, `it was uploaded in the last ${ABANDONED_AFTER_MINUTES} minutes`);
  }
  return needed;
}
