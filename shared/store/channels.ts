import { BootsealError } from "../errors.ts";
import { DEFAULT_CHANNEL, unknownChannel } from "../selector/selector.ts";
import { readReplaceable, readStored, writeStored } from "./checksummed.ts";
import { whileHolding } from "./holds.ts";
import type { ObjectStore } from "./object-store.ts";
import { loadRevision } from "./revisions.ts";

export const CHANNELS = "channels/";
// Every broker reads a channel every few seconds, so it has to stay small.
const HISTORY_KEPT = 1000;

export interface Move {
  revision: string;
  action: "publish" | "promote" | "rollback";
  /** The name of the API token. */
  by: string;
  at: string;
}

/** The pointer and its history are one object, so that they move together or not at all. */
export interface Channel {
  revision: string;
  /** Newest first. */
  history: Move[];
}

export async function findChannel(store: ObjectStore, name: string): Promise<Channel | undefined> {
  return (await readStored<Channel>(store, CHANNELS + name))?.value;
}

/** The revision to serve. A missing default channel is not the caller's typo, so that is a 503. */
export async function currentRevision(store: ObjectStore, name: string): Promise<string> {
  const channel = await findChannel(store, name);
  if (channel) return channel.revision;
  if (name !== DEFAULT_CHANNEL) throw unknownChannel(name);
  throw new BootsealError(
    "nothing-published",
    `nothing is published to ${name} yet; run bootseal publish`,
  );
}

/**
 * `expected` is the revision that the caller saw, or null for no channel. `decide` picks the move.
 * A damaged channel counts as none, because publishing again is how an operator mends it.
 */
export async function moveChannel(
  store: ObjectStore,
  name: string,
  expected: string | null | undefined,
  decide: (channel: Channel | undefined) => Promise<Move>,
): Promise<Channel> {
  const lost = new BootsealError(
    "conflict",
    `another change reached ${name} first, and this one was not made`,
  );
  const stored = await readReplaceable<Channel>(store, CHANNELS + name);
  const current = stored?.value;
  if (expected !== undefined && expected !== (current?.revision ?? null)) {
    throw stored && !current ? damagedChannel(name) : lost;
  }
  const move = await decide(current);
  const history = [move, ...(current?.history ?? [])].slice(0, HISTORY_KEPT);
  const moved =
    current?.revision === move.revision ? current : { revision: move.revision, history };
  await whileHolding(store, move.revision, Date.parse(move.at), async () => {
    // A channel may move only to what every broker can load, so this reads the store and no cache.
    await loadRevision(store, move.revision);
    if (moved !== current && !(await writeStored(store, CHANNELS + name, moved, stored)))
      throw lost;
  });
  return moved;
}

function damagedChannel(name: string): BootsealError {
  return new BootsealError("store-damaged", `the channel ${name} cannot be read; publish it again`);
}

/** Where a rollback goes: one step further back each time, past whatever was rolled back. */
export function previousRevision(channel: Channel): string | undefined {
  return replay(channel).standing.at(-2);
}

/** The last `count` revisions before the one that a channel serves, and where a rollback goes. */
export function recentRevisions(channel: Channel, count: number): string[] {
  const earlier = [...new Set(channel.history.map(({ revision }) => revision))].slice(1, count + 1);
  const previous = count > 0 && previousRevision(channel);
  return previous ? [previous, ...earlier] : earlier;
}

/** Whether a rollback undid this revision, and nobody has pointed the channel at it since. */
export function wasRolledBack(channel: Channel, revision: string): boolean {
  return replay(channel).undone.has(revision);
}

/** Sorts a history into the revisions that still stand, oldest first, and those that were undone. */
function replay({ history }: Channel): { standing: string[]; undone: Set<string> } {
  let standing: string[] = [];
  const undone = new Set<string>();
  for (const { action, revision } of history.toReversed()) {
    if (action === "rollback") {
      // A rollback to A undoes B and C of [A, B, C]. One to a revision that does not stand, such
      // as D, undoes only C. A revision that was published twice is undone in both places.
      for (const it of standing.slice(standing.lastIndexOf(revision))) undone.add(it);
      standing = standing.filter((it) => !undone.has(it));
    }
    undone.delete(revision);
    standing.push(revision);
  }
  return { standing, undone };
}
