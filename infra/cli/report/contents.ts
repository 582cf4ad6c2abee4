import {
  type Catalog,
  distinctLayers,
  type Image,
  type Layer,
  writtenMatch,
} from "../../../shared/catalog/catalog.ts";
import { indexReach, labelConditions, selectorOfImage } from "../../../shared/catalog/reach.ts";
import { indexLayers, type SelectLayers } from "../../../shared/catalog/select.ts";
import { type Labels, ownLabels, plainLabels } from "../../../shared/diff/label-sets.ts";
import { renderReadable } from "../../../shared/diff/readable.ts";
import type { ReadablePart } from "../../../shared/provisioners/provisioner.ts";
import { remembered } from "../../../shared/remembered.ts";

export interface Contents {
  /** The family of each listed image, in the order of images.yaml. */
  columns: Map<Image, Family>;
  families: Family[];
  /** For each layer that some image can get, the families that do. */
  rows: Map<Layer, Set<Family>>;
  unmatched: Layer[];
}

/** A family is a set of images that can get the same layers, and so the same documents. */
export interface Family {
  id: string;
  images: Image[];
  layers: Layer[];
  /** What the image routes serve without labels. */
  parts: ReadablePart[];
  variants: Variant[];
  /** Whether some documents were left out, to keep the page small enough to open. */
  shortened: boolean;
}

/** How the documents differ with some labels, or for a registered instance. */
export interface Variant {
  labels: Labels;
  instance: boolean;
  parts: ReadablePart[];
  dropped: string[];
}

/** One part or one variant, which the page shows whole or not at all. */
interface Piece {
  /** How many characters it takes on the page. */
  size: number;
  /** How many characters were rendered to make it. */
  rendered: number;
  show: () => void;
}

const MOST_CHARACTERS = 12_000_000;
// A variant is rendered whole to find the little that differs, so rendering has its own limit.
const MOST_RENDERED = 20 * MOST_CHARACTERS;
const NEARLY_FULL = MOST_CHARACTERS / 20;
// This is roughly the size of the markup around a part, so that many small parts count too.
const CHARACTERS_FOR_A_PART = 300;

export function contentsOf({ images, layers }: Catalog): Contents {
  // The rows of a layer with `each` reach the same images, so the first stands for them all.
  const written = distinctLayers(layers);
  const reach = indexReach(written);
  const byLayers = new Map<string, Family>();
  const columns = new Map<Image, Family>();
  for (const image of images) {
    const own = reach(image);
    const family = remembered(byLayers, own.map(({ name }) => name).join("/"), () => ({
      id: `documents-${byLayers.size + 1}`,
      images: [],
      layers: own,
      parts: [],
      variants: [],
      shortened: false,
    }));
    family.images.push(image);
    columns.set(image, family);
  }
  const families = [...byLayers.values()];
  const rows = new Map(written.map((layer) => [layer, new Set<Family>()]));
  for (const family of families) for (const layer of family.layers) rows.get(layer)?.add(family);
  const unmatched = written.filter((layer) => rows.get(layer)?.size === 0);
  for (const layer of unmatched) rows.delete(layer);

  addDocuments(families, layers);
  return {
    columns,
    families,
    rows,
    unmatched: unmatched.map((layer) => ({ ...layer, match: writtenMatch(layer) })),
  };
}

function isUnconditional(layer: Layer): boolean {
  return !layer.private && labelConditions(layer).length === 0;
}

/** Adds one piece from each family in turn, so that a large family cannot crowd out the others. */
function addDocuments(families: Family[], layers: Layer[]): void {
  const select = indexLayers(layers);
  const byName = Map.groupBy(layers, ({ name }) => name);
  let [room, work] = [MOST_CHARACTERS, MOST_RENDERED];
  const waiting = new Map(families.map((family) => [family, piecesOf(family, select, byName)]));
  while (waiting.size > 0) {
    for (const [family, pieces] of waiting) {
      const piece = pieces.next().value;
      if (!piece) {
        waiting.delete(family);
        continue;
      }
      const fits = piece.size <= room;
      if (fits) {
        piece.show();
        room -= piece.size;
      } else family.shortened = true;
      work -= piece.rendered;
      if (work < 0 || (!fits && room < NEARLY_FULL)) {
        family.shortened ||= !pieces.next().done;
        waiting.delete(family);
      }
    }
  }
}

function* piecesOf(
  family: Family,
  select: SelectLayers,
  byName: Map<string, Layer[]>,
): Generator<Piece, undefined> {
  const plain = renderReadable(family.layers.filter(isUnconditional));
  for (const part of plain) {
    const size = sizeOf([part]);
    yield { size, rendered: size, show: () => family.parts.push(part) };
  }
  const plainTexts = new Map(plain.map(({ name, text }) => [name, text]));

  const seen = new Set<string>();
  for (const layer of family.layers.filter((it) => !isUnconditional(it))) {
    for (const query of ownLabels(byName.get(layer.name) ?? [])) {
      const [labels, instance] = [plainLabels(query), layer.private];
      const key = JSON.stringify([labels, instance]);
      if (seen.has(key)) continue;
      seen.add(key);
      const selected = select(selectorOfImage(family.images[0] as Image, query));
      const all = renderReadable(selected.filter((it) => instance || !it.private));
      const names = new Set(all.map(({ name }) => name));
      const parts = all.filter(({ name, text }) => plainTexts.get(name) !== text);
      const dropped = [...plainTexts.keys()].filter((it) => !names.has(it));
      yield {
        size: CHARACTERS_FOR_A_PART + sizeOf(parts) + dropped.join(", ").length,
        rendered: sizeOf(all),
        show: () => family.variants.push({ labels, instance, parts, dropped }),
      };
    }
  }
}

function sizeOf(parts: ReadablePart[]): number {
  return parts.reduce((sum, { text }) => sum + text.length + CHARACTERS_FOR_A_PART, 0);
}
