// The census has one small object for each instance, under its revision. Its key says all that a
// count needs, so one listing counts a thousand instances, and no two instances share a key.
import { canonical } from "../../selector/aliases.ts";
import { type Checksummed, withChecksum } from "../../store/checksummed.ts";
import { CENSUS } from "../../store/layout.ts";
import type { Instance } from "../instance.ts";
import { bootRevisionOf, type State, stateOf } from "../life.ts";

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
  /** Entries with one digest have the same content. One that is `UNCOUNTED` has none. */
  digest: string;
}

/**
 * A report counts for the revision that the guest booted. If an update has since moved the record to
 * another, a second entry there keeps that revision from a prune, and lets a search find it.
 */
export const UNCOUNTED = "uncounted";

export function bootOf(instance: Instance): Boot {
  const { report, seed } = instance;
  const fields = IMAGE_FIELDS.flatMap((field) => {
    const value = canonical(field, (report ?? seed).selector[field] ?? "");
    return value ? [[field, value]] : [];
  });
  const failures = report?.content.failures.filter(({ side }) => side === "platform") ?? [];
  return {
    image: Object.fromEntries(fields),
    state: stateOf(instance),
    steps: [...new Set(failures.map(({ step }) => step))].sort(),
  };
}

/** A comma sorts before every character of an id, so that entries are in the order of their ids. */
export function encodeEntries(instance: Instance, stamp: string): Promise<Checksummed[]> {
  const keyOf = (revision: string, digest: string): string =>
    [censusPrefix(revision) + instance.id, stamp, stateOf(instance), digest].join();
  const [booted, named] = [bootRevisionOf(instance), instance.seed.revision];
  const counted = withChecksum(bootOf(instance), (digest) => keyOf(booted, digest.slice(0, 24)));
  if (booted === named) return Promise.all([counted]);
  return Promise.all([counted, withChecksum(null, () => keyOf(named, UNCOUNTED))]);
}

export function parseEntry(key: string): Entry {
  const [id = "", , state, digest = ""] = key.slice(key.lastIndexOf("/") + 1).split(",");
  return { key, id, state: state as State, digest };
}

export function censusPrefix(revision: string): string {
  return `${CENSUS}${revision}/`;
}
