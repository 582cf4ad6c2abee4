import { LABEL_PREFIX, type Query, type Selector, selectorFrom } from "../selector/selector.ts";
import type { Condition, Image, Layer } from "./catalog.ts";
import { indexLayers, type SelectLayers } from "./select.ts";

/** `labels` is keyed as a query is: `label.region`. */
export function selectorOfImage(image: Image, labels: Query = {}): Selector {
  const { channel, values } = selectorFrom(image);
  // Several layers' labels together may pass the limit for one request, which parsing would refuse.
  return { channel, values: new Map([...values, ...Object.entries(labels)]) };
}

export function labelConditions(layer: Layer): Condition[] {
  return layer.match.filter(isOnLabel);
}

/** Finds, in order, every layer that an image could get if it had the right labels. */
export function indexReach(layers: Layer[]): (image: Image) => Layer[] {
  const select = indexIgnoring(layers, isOnLabel);
  return (image) => select(selectorOfImage(image));
}

/** Indexes layers as if they did not have the conditions that pass `ignores`. */
export function indexIgnoring(layers: Layer[], ignores: (it: Condition) => boolean): SelectLayers {
  const originals = new Map(
    layers.map((layer) => [{ ...layer, match: layer.match.filter((it) => !ignores(it)) }, layer]),
  );
  const select = indexLayers([...originals.keys()]);
  return (selector) => select(selector).map((it) => originals.get(it) as Layer);
}

function isOnLabel({ field }: Condition): boolean {
  return field.startsWith(LABEL_PREFIX);
}
