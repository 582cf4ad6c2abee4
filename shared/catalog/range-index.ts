import { countBelow } from "../count-below.ts";
import type { ReleaseRange } from "../selector/release.ts";
import { type Candidate, type Candidates, linked } from "./candidates.ts";

/** The ends of all the ranges cut the releases into spans. */
export interface RangeIndex {
  /** Where each span starts, in order. */
  edges: string[];
  /** For each span, the layers whose ranges cover it. */
  covering: Candidates[];
}

/**
 * Files each layer in a segment tree, so that a wide range is not repeated for each of its spans.
 * Span `i` is node `edges.length + i`, and a node's parent has half its number.
 */
export function indexRanges(entries: [ReleaseRange, Candidate][]): RangeIndex | undefined {
  if (entries.length === 0) return undefined;
  const edges = [...new Set(entries.flatMap(([range]) => range))].sort();
  const nodes = Array.from({ length: 2 * edges.length }, (): Candidate[] => []);
  for (const [range, candidate] of entries) {
    let from = edges.length + countBelow(edges, range[0]);
    let to = edges.length + countBelow(edges, range[1]);
    // At each level, a node whose sibling is outside the range is covered by itself.
    for (; from < to; from >>= 1, to >>= 1) {
      if (from & 1) nodes[from++]?.push(candidate);
      if (to & 1) nodes[--to]?.push(candidate);
    }
  }
  // A node's list ends in its parent's, so a search never has to climb the tree.
  const lists: Candidates[] = [];
  for (const [node, candidates] of nodes.entries())
    lists.push(linked(candidates, lists[node >> 1]));
  return { edges, covering: lists.slice(edges.length) };
}

/** The layers whose ranges cover `rank`. */
export function coveringOf({ edges, covering }: RangeIndex, rank: string): Candidates {
  const below = countBelow(edges, rank);
  return covering[edges[below] === rank ? below : below - 1];
}
