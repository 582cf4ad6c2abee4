import { remembered } from "../remembered.ts";
import { inRange } from "../selector/release.ts";
import type { Condition, Layer } from "./catalog.ts";
import { narrow, type Sorted } from "./narrow.ts";

interface Entry extends Sorted {
  layer: Layer;
  weight: number;
}

/**
 * Finds layers that weigh at least as much as those of any one selector. Finding the exact worst
 * selector could take for ever. So this keeps layers apart where they want different values of the
 * same field, or different releases, and otherwise takes it that they meet.
 */
export function heaviestLayers(layers: Layer[], weigh: (layer: Layer) => number): Layer[] {
  const entries = layers.map((layer) => ({
    layer,
    weight: weigh(layer),
    rest: layer.match,
    copies: 1,
  }));
  const chosen = new Set(heaviest(entries).map(({ layer }) => layer));
  return layers.filter((layer) => chosen.has(layer));
}

function heaviest(entries: Entry[]): Entry[] {
  if (entries.length < 2) return entries;
  const byField = new Map<string, Map<string, Entry[]>>();
  const others: Entry[] = [];
  for (const entry of entries) {
    const next = narrow(entry);
    if (!next) {
      others.push(entry);
      continue;
    }
    const [exact, narrowed] = next;
    const byValue = remembered(byField, exact.field, () => new Map());
    for (const value of exact.anyOf) remembered(byValue, value, () => []).push(narrowed);
  }
  const ofEachField = [...byField.values()].flatMap(
    (byValue) =>
      Array.from(byValue.values(), heaviest)
        .map((group) => ({ group, weight: group.reduce((sum, it) => sum + it.weight, 0) }))
        .reduce((most, it) => (it.weight > most.weight ? it : most)).group,
  );
  return [...ofEachField, ...atHeaviestRelease(others)];
}

/** Walks through the releases in order, with the weight of the layers that cover each. */
function atHeaviestRelease(entries: Entry[]): Entry[] {
  const edges = entries.flatMap((entry) =>
    (rangesOf(entry) ?? []).flatMap(([from, to]) => [
      { rank: from, step: 1, entry },
      { rank: to, step: -1, entry },
    ]),
  );
  edges.sort((a, b) => (a.rank === b.rank ? a.step - b.step : a.rank < b.rank ? -1 : 1));
  // A layer's own ranges may overlap, and it must count only once.
  const covering = new Map<Entry, number>();
  let weight = 0;
  let most = { weight, rank: "" };
  for (const { rank, step, entry } of edges) {
    const before = covering.get(entry) ?? 0;
    covering.set(entry, before + step);
    weight += entry.weight * (Number(before + step > 0) - Number(before > 0));
    if (weight > most.weight) most = { weight, rank };
  }
  return entries.filter((it) => rangesOf(it)?.some((range) => inRange(range, most.rank)) ?? true);
}

function rangesOf({ rest }: Entry): Condition["ranges"] {
  return rest.find(({ ranges }) => ranges)?.ranges;
}
