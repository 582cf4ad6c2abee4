// The census has one small object for each instance, under its revision. Its key says all that a
// count needs, so one listing counts a thousand instances, and no two instances share a key.
import { canonical } from "../../selector/aliases.ts";
import { type Checksummed, withChecksum } from "../../store/checksummed.ts";
import { CENSUS } from "../../store/layout.ts";
import type { Instance } from "../instance.ts";
import { type State, stateOf } from "../life.ts";

const IMAGE_FIELDS = ["os", "release", "arch", "variant"] as const;

/** How an image's boot of a revision went. It is the content of an entry. */
export interface Boot {
  image: { os: string; release?: string; arch?: string; variant?: string };
  state: State;
  /** The platform's steps that failed. */
  steps: string[];
}

export interface Entry {
  key: string;
  id: string;
  state: State;
  /** Entries with one digest have the same content. */
  digest: string;
}

export function bootOf({ record, report, seed }: Instance): Boot {
  const fields = IMAGE_FIELDS.flatMap((field) => {
    const value = canonical(field, record.selector[field] ?? "");
    return value ? [[field, value]] : [];
  });
  // A report says nothing of a revision that an update moved the instance to afterwards.
  const content = report?.revision === seed.revision ? report.content : undefined;
  const failures = content?.failures.filter(({ side }) => side === "platform") ?? [];
  return {
    image: Object.fromEntries(fields),
    state: content?.state ?? "pending",
    steps: [...new Set(failures.map(({ step }) => step))].sort(),
  };
}

/** A comma sorts before every character of an id, so that entries are in the order of their ids. */
export function encodeEntry(instance: Instance, stamp: string): Promise<Checksummed> {
  const start = [censusPrefix(instance.seed.revision) + instance.id, stamp, stateOf(instance)];
  return withChecksum(bootOf(instance), (digest) => [...start, digest.slice(0, 24)].join());
}

export function parseEntry(key: string): Entry {
  const [id = "", , state, digest = ""] = key.slice(key.lastIndexOf("/") + 1).split(",");
  return { key, id, state: state as State, digest };
}

export function censusPrefix(revision: string): string {
  return `${CENSUS}${revision}/`;
}
