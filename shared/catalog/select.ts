import { remembered } from "../remembered.ts";
import type { ReleaseRange } from "../selector/release.ts";
import type { Selector } from "../selector/selector.ts";
import { type Candidate, type Candidates, linked, toCandidate } from "./candidates.ts";
import type { Catalog, Layer } from "./catalog.ts";
import { refuseUndeclared } from "./declared.ts";
import { releaseRankOf, unmetCondition } from "./match.ts";
import { narrow, type Sorted } from "./narrow.ts";
import { coveringOf, indexRanges, type RangeIndex } from "./range-index.ts";

/** Finds the layers that match a selector, in order. */
export type SelectLayers = (selector: Selector) => Layer[];

export interface CatalogIndex {
  select: SelectLayers;
  /** Where those layers are in the catalog. This is faster, since it reads none of them. */
  positionsOf(selector: Selector): number[];
}

/**
 * A node of the index. Its layers all meet the conditions on the path to it, and it files them by
 * one further condition, such as `os`.
 */
interface Node {
  /** Its layers, until its first visit files them. So a cold start indexes only what it needs. */
  unfiled: Entry[] | undefined;
  /** Layers to test one by one. */
  candidates: Candidates;
  byValue: Map<string, Map<string, Node>> | undefined;
  byRelease: RangeIndex | undefined;
}

interface Entry extends Sorted {
  position: number;
}

const SCAN_BELOW = 8;

/** Its functions throw `invalid-selector` for a value that a table lacks. */
export function indexCatalog({ layers, tables }: Pick<Catalog, "layers" | "tables">): CatalogIndex {
  const check = tables && refuseUndeclared(tables);
  const root = nodeOf(layers.map(({ match }, position) => ({ position, rest: match, copies: 1 })));
  function positionsOf(selector: Selector): number[] {
    check?.(selector);
    const found: number[] = [];
    collect(root, selector, releaseRankOf(selector), found);
    // A layer is found twice if its own list has a value twice, or ranges that overlap.
    return found.sort((a, b) => a - b).filter((position, index) => position !== found[index - 1]);
  }
  return { positionsOf, select: (selector) => layersAt(layers, positionsOf(selector)) };
}

export function indexLayers(layers: Layer[]): SelectLayers {
  return indexCatalog({ layers }).select;
}

export function layersAt(layers: Layer[], positions: number[]): Layer[] {
  return positions.map((position) => layers[position] as Layer);
}

function collect(
  node: Node,
  selector: Selector,
  releaseRank: string | undefined,
  found: number[],
): void {
  if (node.unfiled) fileLayers(node, node.unfiled);
  const test = (candidates: Candidates): void => {
    for (let it = candidates; it; it = it.next) {
      if (!it.untested || !unmetCondition({ match: it.untested }, selector, releaseRank))
        found.push(it.position);
    }
  };
  test(node.candidates);
  if (node.byRelease && releaseRank !== undefined) test(coveringOf(node.byRelease, releaseRank));
  if (!node.byValue) return;
  for (const [field, value] of selector.values) {
    const child = node.byValue.get(field)?.get(value);
    if (child) collect(child, selector, releaseRank, found);
  }
}

function nodeOf(unfiled: Entry[]): Node {
  return { unfiled, candidates: undefined, byValue: undefined, byRelease: undefined };
}

function fileLayers(node: Node, entries: Entry[]): void {
  const candidates: Candidate[] = [];
  const ranges: [ReleaseRange, Candidate][] = [];
  const isWorthSorting = entries.length >= SCAN_BELOW;
  for (const entry of entries) {
    const { position, rest } = entry;
    const next = isWorthSorting && narrow(entry);
    const release = isWorthSorting ? rest.find((it) => it.ranges) : undefined;
    if (next) {
      const [exact, narrowed] = next;
      node.byValue ??= new Map();
      const children = remembered(node.byValue, exact.field, () => new Map<string, Node>());
      for (const value of exact.anyOf)
        remembered(children, value, () => nodeOf([])).unfiled?.push(narrowed);
    } else if (release?.ranges) {
      const candidate = toCandidate(position, rest.toSpliced(rest.indexOf(release), 1));
      for (const range of release.ranges) ranges.push([range, candidate]);
    } else {
      candidates.push(toCandidate(position, rest));
    }
  }
  node.unfiled = undefined;
  node.candidates = linked(candidates);
  node.byRelease = indexRanges(ranges);
}
