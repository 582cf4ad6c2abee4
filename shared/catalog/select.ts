import { remembered } from "../remembered.ts";
import type { Selector } from "../selector/selector.ts";
import type { Catalog, Layer } from "./catalog.ts";
import { refuseUndeclared } from "./declared.ts";
import { releaseRankOf, unmetCondition } from "./match.ts";
import { narrow, type Sorted } from "./narrow.ts";
import { collectCovering, indexRanges, type RangeEntry, type RangeIndex } from "./range-index.ts";

/** Finds the layers that match a selector, in order. */
export type SelectLayers = (selector: Selector) => Layer[];

/**
 * A node of the index. Its layers all meet the conditions on the path to it, and it files them by
 * one further condition, such as `os`.
 */
interface Node {
  /** Layers to test one by one. */
  candidates: number[];
  byValue: Map<string, Map<string, Branch>>;
  byRelease: RangeIndex | undefined;
}

/**
 * The layers under one value of a condition. Their node is built on the first visit, so that a cold
 * start indexes only what its request needs.
 */
interface Branch {
  entries: Entry[];
  node?: Node;
}

interface Entry extends Sorted {
  position: number;
}

const SCAN_BELOW = 8;

/** The function that this returns throws `invalid-selector` for a value that a table lacks. */
export function indexCatalog({ layers, tables }: Catalog): SelectLayers {
  const select = indexLayers(layers);
  if (!tables) return select;
  const check = refuseUndeclared(tables);
  return (selector) => {
    check(selector);
    return select(selector);
  };
}

export function indexLayers(layers: Layer[]): SelectLayers {
  const root = buildNode(
    layers.map((layer, position) => ({ position, rest: layer.match, copies: 1 })),
  );
  return (selector) => {
    const releaseRank = releaseRankOf(selector);
    const found: number[] = [];
    collect(root, selector, releaseRank, found);
    found.sort((a, b) => a - b);
    const selected: Layer[] = [];
    for (const position of found) {
      const layer = layers[position] as Layer;
      // The index only narrows the search; this test decides.
      if (layer !== selected.at(-1) && !unmetCondition(layer, selector, releaseRank))
        selected.push(layer);
    }
    return selected;
  };
}

function collect(
  node: Node,
  selector: Selector,
  releaseRank: string | undefined,
  found: number[],
): void {
  found.push(...node.candidates);
  if (node.byRelease && releaseRank !== undefined)
    collectCovering(node.byRelease, releaseRank, found);
  if (node.byValue.size === 0) return;
  for (const [field, value] of selector.values) {
    const branch = node.byValue.get(field)?.get(value);
    if (!branch) continue;
    branch.node ??= buildNode(branch.entries.splice(0));
    collect(branch.node, selector, releaseRank, found);
  }
}

function buildNode(entries: Entry[]): Node {
  const candidates: number[] = [];
  const ranges: RangeEntry[] = [];
  const byValue: Node["byValue"] = new Map();
  const isWorthSorting = entries.length >= SCAN_BELOW;
  for (const entry of entries) {
    const { position, rest } = entry;
    const next = isWorthSorting && narrow(entry);
    const release = isWorthSorting && rest.find((it) => it.ranges)?.ranges;
    if (next) {
      const [exact, narrowed] = next;
      const branches = remembered(byValue, exact.field, () => new Map());
      for (const value of exact.anyOf)
        remembered(branches, value, () => ({ entries: [] })).entries.push(narrowed);
    } else if (release) {
      for (const range of release) ranges.push({ range, position });
    } else {
      candidates.push(position);
    }
  }
  return { candidates, byValue, byRelease: indexRanges(ranges) };
}
