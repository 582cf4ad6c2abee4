import { countBelow } from "../count-below.ts";
import type { ReleaseRange } from "../selector/release.ts";

export interface RangeEntry {
  range: ReleaseRange;
  position: number;
}

/**
 * A segment tree, in flat arrays so that a search of a large one touches little memory. The ends of
 * all the ranges cut the releases into spans. Span `i` is node `edges.length + i`, and a node's
 * parent has half its number.
 */
export interface RangeIndex {
  /** Where each span starts, in order. */
  edges: string[];
  /** For each node, the positions of ranges that cover every span below it. */
  covering: (number[] | undefined)[];
}

export function indexRanges(entries: RangeEntry[]): RangeIndex | undefined {
  if (entries.length === 0) return undefined;
  const edges = [...new Set(entries.flatMap(({ range }) => range))].sort();
  const covering: RangeIndex["covering"] = new Array(2 * edges.length);
  for (const { range, position } of entries) {
    const add = (node: number): void => {
      covering[node] ??= [];
      covering[node].push(position);
    };
    let from = edges.length + spanOf(edges, range[0]);
    let to = edges.length + spanOf(edges, range[1]);
    // At each level, a node whose sibling is outside the range is covered by itself.
    for (; from < to; from >>= 1, to >>= 1) {
      if (from & 1) add(from++);
      if (to & 1) add(--to);
    }
  }
  return { edges, covering };
}

/** Adds the positions of the ranges that cover `rank`, and looks at no other. */
export function collectCovering(
  { edges, covering }: RangeIndex,
  rank: string,
  found: number[],
): void {
  const span = spanOf(edges, rank);
  if (span < 0) return;
  for (let node = edges.length + span; node > 0; node >>= 1)
    for (const position of covering[node] ?? []) found.push(position);
}

/** The span that holds a rank, or -1 if the rank is below them all. */
function spanOf(edges: string[], rank: string): number {
  const below = countBelow(edges, rank);
  return edges[below] === rank ? below : below - 1;
}
