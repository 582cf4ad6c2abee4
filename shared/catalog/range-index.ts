import type { ReleaseRange } from "../selector/release.ts";

export interface RangeEntry {
  range: ReleaseRange;
  position: number;
}

/** A centred interval tree: every range in a node covers its `centre`. */
export interface RangeIndex {
  centre: string;
  /** The earliest start and the latest end of its ranges. Most searches need to read no more. */
  from: string;
  to: string;
  byStart: RangeEntry[];
  byEnd: RangeEntry[];
  below: RangeIndex | undefined;
  above: RangeIndex | undefined;
}

export function indexRanges(entries: RangeEntry[]): RangeIndex | undefined {
  return build(entries.toSorted((a, b) => compare(a.range[0], b.range[0])));
}

/** Adds the positions of the ranges that cover `rank`, and looks at hardly any other. */
export function collectCovering(
  index: RangeIndex | undefined,
  rank: string,
  found: number[],
): void {
  for (let node = index; node; ) {
    const isBelow = rank < node.centre;
    if (isBelow ? node.from <= rank : rank < node.to) {
      for (const { range, position } of isBelow ? node.byStart : node.byEnd) {
        if (range[0] > rank || range[1] <= rank) break;
        found.push(position);
      }
    }
    node = isBelow ? node.below : node.above;
  }
}

function build(sorted: RangeEntry[]): RangeIndex | undefined {
  const centre = sorted[sorted.length >> 1]?.range[0];
  if (centre === undefined) return undefined;
  const byStart = sorted.filter(({ range }) => range[0] <= centre && centre < range[1]);
  const byEnd = byStart.toSorted((a, b) => compare(b.range[1], a.range[1]));
  return {
    centre,
    from: byStart[0]?.range[0] ?? centre,
    to: byEnd[0]?.range[1] ?? centre,
    byStart,
    byEnd,
    below: build(sorted.filter(({ range }) => range[1] <= centre)),
    above: build(sorted.filter(({ range }) => range[0] > centre)),
  };
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
