import type { Condition, Image, Layer } from "../../../catalog/catalog.ts";
import { releaseRankOf, unmetCondition } from "../../../catalog/match.ts";
import {
  indexIgnoring,
  indexReach,
  labelConditions,
  selectorOfImage,
} from "../../../catalog/reach.ts";
import { limits } from "../../../limits.ts";
import { DEFAULT_CHANNEL, type Query, type Selector } from "../../../selector/selector.ts";
import type { IgnitionConfig } from "../config.ts";
import { ignitionConfigs } from "../render.ts";

// Matching a layer takes about as long as merging this many characters of a config.
const COST_OF_A_MATCH = 32;

interface Guest {
  selector: Selector;
  releaseRank: string | undefined;
}

/**
 * Yields each distinct list of Ignition configs that a guest would get. There can be far more lists
 * than layers, so this tries only likely guests, and stops after as much text as a rendered catalog
 * may hold.
 */
export function* likelyCombinations(
  allLayers: Layer[],
  images: Image[],
): Iterable<IgnitionConfig[]> {
  const layers = allLayers
    .map((layer) => ({ ...layer, files: layer.files.filter(({ kind }) => kind === "ignition") }))
    .filter(({ files }) => files.length > 0);
  // A guest that is made up to fit a release range has a rank but no release, which the index would
  // need. So the index ignores releases, and they are matched afterwards.
  const selectForAnyRelease = indexIgnoring(layers, ({ ranges }) => !!ranges);
  const seen = new Set<string>();
  let allowance = limits.renderedBytes;
  for (const { selector, releaseRank } of likelyGuests(layers, images)) {
    const candidates = selectForAnyRelease(selector);
    const applied = candidates.filter((layer) => !unmetCondition(layer, selector, releaseRank));
    const names = applied.map(({ name }) => name).join("/");
    if (!seen.has(names)) {
      seen.add(names);
      yield ignitionConfigs(applied);
      for (const layer of applied)
        for (const { content } of layer.files) allowance -= content.length;
    }
    allowance -= COST_OF_A_MATCH * (1 + candidates.length);
    if (allowance < 0) return;
  }
}

/**
 * Yields, for each layer, a guest that meets its conditions and no more. Then it yields each image,
 * alone and with each layer's labels.
 */
function* likelyGuests(layers: Layer[], images: Image[]): Iterable<Guest> {
  for (const { match } of layers) {
    const values = new Map(Object.entries(firstValues(match)));
    const releaseRank = match.find(({ ranges }) => ranges)?.ranges?.[0]?.[0];
    yield { selector: { channel: DEFAULT_CHANNEL, values }, releaseRank };
  }
  const reach = indexReach(layers.filter((layer) => labelConditions(layer).length > 0));
  for (const image of images) {
    for (const conditions of [[], ...reach(image).map(labelConditions)]) {
      const selector = selectorOfImage(image, firstValues(conditions));
      yield { selector, releaseRank: releaseRankOf(selector) };
    }
  }
}

function firstValues(conditions: Condition[]): Query {
  return Object.fromEntries(conditions.map(({ field, anyOf }) => [field, anyOf[0] as string]));
}
