import { type Catalog, distinctLayers, type Image, idOf, type Layer } from "../catalog/catalog.ts";
import { indexReach } from "../catalog/reach.ts";
import { withholdLayers } from "../catalog/withhold.ts";
import { remembered } from "../remembered.ts";
import { findEffects, type Group } from "./effects.ts";
import type { Hunk } from "./lines.ts";
import {
  type CompareParts,
  latest,
  type Pair,
  type PartChange,
  pairUp,
  partComparer,
  type Status,
  statusOf,
} from "./parts.ts";
import { readableFiles, readableImage, readableManifest } from "./readable.ts";
import { type TableChange, tableChanges } from "./tables.ts";

export interface CatalogDiff {
  /** Whether the catalogs differ at all, even where no listed image would notice. */
  changed: boolean;
  images: ImageChange[];
  /** How many images were compared: those that either catalog lists. */
  listedImages: number;
  tables: TableChange[];
  layers: LayerChange[];
  groups: Group[];
  /** False when there were too many label sets to try them all. `layers` is complete even so. */
  complete: boolean;
}

export interface ImageChange {
  name: string;
  status: Status;
  hunks: Hunk[];
  /** For an added image, the layers that it can get. */
  layers?: string[];
}

export interface LayerChange {
  name: string;
  status: Status;
  /** Whether the layer is private in either catalog. */
  private: boolean;
  /**
   * `compared` means that `groups` shows the layer's effect, `unlisted` that no listed image gets
   * the layer, and `skipped` that its labels were among those not tried.
   */
  effect: "compared" | "unlisted" | "skipped";
  files: FileChange[];
}

/** In a layer with `each`, `rows` are those for which the file changes in this way. */
export type FileChange = PartChange & { rows?: string[] };

export async function diffCatalogs(
  from: Catalog,
  to: Catalog,
  { showPrivate = false }: { showPrivate?: boolean | undefined } = {},
): Promise<CatalogDiff> {
  // A layer that is private on one side is withheld on both, since its content may be the same.
  const secret = showPrivate ? [] : [...from.layers, ...to.layers].filter((layer) => layer.private);
  const before = await withholdLayers(from.layers, secret);
  const layers = pairBy(idOf, before, await withholdLayers(to.layers, secret));
  const after = layers.flatMap((pair) => pair.after ?? []);
  const images = pairBy(({ name }) => name, from.images, to.images);

  // Guests ask by selector, and not by an image's name. So an image that only one catalog lists is
  // still compared under both.
  const guests = images.map((pair) => ({
    before: pair.before ?? latest(pair),
    after: latest(pair),
  }));
  const { groups, complete, listed, compared } = findEffects({ before, after }, guests);
  const effectOf = (pairs: Pair<Layer>[]): LayerChange["effect"] => {
    const versions = pairs.flatMap(versionsOf).filter((it) => listed.has(it));
    if (versions.length === 0) return "unlisted";
    return versions.every((it) => compared.has(it)) ? "compared" : "skipped";
  };
  const compare = partComparer();
  // A layer with `each` has a pair for every row, and they are reported as one layer.
  const changedLayers = [...Map.groupBy(layers, (pair) => latest(pair).name)].flatMap(
    ([name, pairs]) => {
      const changed = pairs.filter(differs);
      if (changed.length === 0) return [];
      const whole = {
        before: pairs.find((it) => it.before)?.before,
        after: pairs.find((it) => it.after)?.after,
      };
      return {
        name,
        status: statusOf(whole),
        private: versionsOf(whole).some((layer) => layer.private),
        effect: effectOf(changed),
        files: [
          ...compare(whole, (layer) => [readableManifest(layer)]),
          ...fileChanges(changed, compare),
        ],
      };
    },
  );
  const tables = tableChanges(from.tables, to.tables);
  return {
    changed:
      changedLayers.length + tables.length > 0 ||
      JSON.stringify(from.images) !== JSON.stringify(to.images),
    images: imageChanges(images.filter(differs), after),
    listedImages: images.length,
    tables,
    layers: changedLayers,
    groups,
    complete,
  };
}

function fileChanges(pairs: Pair<Layer>[], compare: CompareParts): FileChange[] {
  const rowsByChange = new Map<PartChange, string[]>();
  for (const pair of pairs) {
    const { row } = latest(pair);
    for (const change of compare(pair, readableFiles))
      remembered(rowsByChange, change, () => []).push(...(row ? [row.name] : []));
  }
  return Array.from(rowsByChange, ([change, rows]) =>
    rows.length > 0 ? { ...change, rows } : change,
  );
}

function versionsOf({ before, after }: Pair<Layer>): Layer[] {
  return [before, after].filter((layer) => layer !== undefined);
}

function imageChanges(pairs: Pair<Image>[], layers: Layer[]): ImageChange[] {
  const reach = indexReach(pairs.some(({ before }) => !before) ? distinctLayers(layers) : []);
  const compare = partComparer();
  return pairs.map((pair) => ({
    name: latest(pair).name,
    status: statusOf(pair),
    hunks: compare(pair, (image) => [readableImage(image)]).flatMap(({ hunks }) => hunks),
    ...(!pair.before && { layers: reach(latest(pair)).map(({ name }) => name) }),
  }));
}

/** Where an item did not change, both sides of its pair are the same object. */
function pairBy<T>(keyOf: (item: T) => string, from: T[], to: T[]): Pair<T>[] {
  return pairUp(from, to, keyOf).map(({ before, after }) => ({
    before,
    after: JSON.stringify(before) === JSON.stringify(after) ? before : after,
  }));
}

function differs({ before, after }: Pair<unknown>): boolean {
  return before !== after;
}
