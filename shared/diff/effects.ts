import type { Image, Layer } from "../catalog/catalog.ts";
import { indexReach, labelConditions } from "../catalog/reach.ts";
import { remembered } from "../remembered.ts";
import { type Audience, Comparison, type SeenChange } from "./comparison.ts";
import { type LabelRule, type LabelSet, labelSetsOf, rulesFor } from "./label-sets.ts";
import { overlapWith } from "./overlap.ts";
import type { PartChange, Sides } from "./parts.ts";

/** Changes that the same guests get. */
export interface Group {
  audience: Audience;
  targets: Target[];
  parts: PartChange[];
}

export interface Target extends LabelRule {
  images: string[];
}

interface Effects {
  groups: Group[];
  /** False when there were too many label sets to try them all. */
  complete: boolean;
  /** Changed layers that some listed image can get. */
  listed: Set<Layer>;
  /** The layers that were part of some comparison. */
  compared: Set<Layer>;
}

/**
 * A group of images that can get the same layers as each other in both catalogs, so that comparing
 * one `image` does for all.
 */
interface ComparedImages {
  names: string[];
  image: Sides<Image>;
  changed: Layer[];
  unchanged: Layer[];
}

// This much of `Comparison.work` takes a few seconds.
const MOST_WORK = 100_000_000;
const WORK_FOR_A_TRY = 500;

export function findEffects(layers: Sides<Layer[]>, images: Sides<Image>[]): Effects {
  const comparison = new Comparison(layers);
  const groups = groupImages(layers, images, comparison);
  const listed = new Set(groups.values().flatMap(({ changed }) => changed));
  const overlaps = overlapWith(listed);
  const targets = new Map<SeenChange, Map<string, Target>>();
  let complete = true;

  for (const [index, { names, image, changed, unchanged }] of groups.entries()) {
    // Each group gets an equal share of the work that is left.
    const stopAt = comparison.work + (MOST_WORK - comparison.work) / (groups.length - index);
    const mayTry = (): boolean => {
      comparison.work += WORK_FOR_A_TRY;
      complete &&= comparison.work < stopAt;
      return comparison.work < stopAt;
    };
    const found = new Map<LabelSet, Set<SeenChange>>();
    for (const set of labelSetsOf(changed, unchanged.filter(overlaps), mayTry)) {
      found.set(set, new Set(comparison.find(image, set.labels)));
    }
    for (const [change, rule] of rulesFor(found)) {
      const byLabels = remembered(targets, change, () => new Map());
      const target = remembered(byLabels, JSON.stringify(rule), () => ({ images: [], ...rule }));
      for (const name of names) target.images.push(name);
    }
  }
  return { groups: groupsOf(targets), complete, listed, compared: comparison.seen };
}

function groupImages(
  layers: Sides<Layer[]>,
  images: Sides<Image>[],
  comparison: Comparison,
): ComparedImages[] {
  // A layer that matches on labels alone reaches every image, so such layers are sorted into
  // changed and unchanged only once.
  const isCommon = (layer: Layer): boolean => labelConditions(layer).length === layer.match.length;
  const common = splitByChange(layers.before.filter(isCommon), layers.after.filter(isCommon));
  const isSpecific = (layer: Layer): boolean => !isCommon(layer);
  const reachBefore = indexReach(layers.before.filter(isSpecific));
  const reachAfter = indexReach(layers.after.filter(isSpecific));
  const groups = new Map<string, ComparedImages>();
  for (const image of images) {
    const [before, after] = [reachBefore(image.before), reachAfter(image.after)];
    const key = `${comparison.keyOf(before)} ${comparison.keyOf(after)}`;
    const group = remembered(groups, key, () => {
      const { changed, unchanged } = splitByChange(before, after);
      return {
        names: [],
        image,
        changed: changed.concat(common.changed),
        unchanged: unchanged.concat(common.unchanged),
      };
    });
    group.names.push(image.after.name);
  }
  return [...groups.values()].filter(({ changed }) => changed.length > 0);
}

function splitByChange(
  before: Layer[],
  after: Layer[],
): Pick<ComparedImages, "changed" | "unchanged"> {
  const [was, is] = [new Set(before), new Set(after)];
  return { changed: [...is.symmetricDifference(was)], unchanged: [...is.intersection(was)] };
}

function groupsOf(found: Map<SeenChange, Map<string, Target>>): Group[] {
  const groups = new Map<string, Group>();
  for (const [{ change, audience }, byLabels] of found) {
    const targets = [...byLabels.values()];
    const key = audience + JSON.stringify(targets);
    remembered(groups, key, () => ({ audience, targets, parts: [] })).parts.push(change);
  }
  return [...groups.values()];
}
