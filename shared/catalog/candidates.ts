import type { Condition } from "./catalog.ts";

/** A layer that the index offers for a selector. */
export interface Candidate {
  position: number;
  /** Its conditions that the way through the index has not tested, if there are any. */
  untested: Condition[] | undefined;
}

/**
 * A linked list, so that many can share one end. In a large catalog, a search spends its time
 * waiting for memory, and this is one read for each layer.
 */
export type Candidates = (Candidate & { next: Candidates }) | undefined;

export function toCandidate(position: number, untested: Condition[]): Candidate {
  return { position, untested: untested.length > 0 ? untested : undefined };
}

export function linked(candidates: Candidate[], end?: Candidates): Candidates {
  return candidates.reduce((next, { position, untested }) => ({ position, untested, next }), end);
}
