import type { Image, Layer } from "../catalog/catalog.ts";
import { selectorOfImage } from "../catalog/reach.ts";
import { indexLayers, type SelectLayers } from "../catalog/select.ts";
import type { ReadablePart } from "../provisioners/provisioner.ts";
import { remembered } from "../remembered.ts";
import type { Query } from "../selector/selector.ts";
import { type PartChange, partComparer, type Sides } from "./parts.ts";
import { renderReadable } from "./readable.ts";

/**
 * Which guests see a change. The image routes leave out private layers, so their guests and
 * registered instances can see different changes.
 */
export type Audience = "all" | "instances" | "image-routes";

export interface SeenChange {
  change: PartChange;
  audience: Audience;
}

// Work is counted in characters rendered, and not in time, so that the result does not depend on
// the machine. Selecting a layer counts as this many.
const WORK_FOR_A_LAYER = 300;

/** Compares what two catalogs give one guest, and renders each distinct set of layers once. */
export class Comparison {
  work = 0;
  /** The layers that were part of some comparison. */
  readonly seen = new Set<Layer>();
  readonly #select: Sides<SelectLayers>;
  readonly #compareParts = partComparer();
  readonly #ids = new Map<Layer, number>();
  readonly #rendered = new Map<string, ReadablePart[]>();
  readonly #compared = new Map<string, PartChange[]>();
  readonly #changes = new Map<PartChange, Map<Audience, SeenChange>>();

  /** A layer that did not change must be the same object on both sides. */
  constructor({ before, after }: Sides<Layer[]>) {
    this.#select = { before: indexLayers(before), after: indexLayers(after) };
  }

  /**
   * Returns what changes for a guest of this image with these labels. Identical changes are always
   * the same object.
   */
  find(image: Sides<Image>, labels: Query): SeenChange[] {
    const before = this.#select.before(selectorOfImage(image.before, labels));
    const after = this.#select.after(selectorOfImage(image.after, labels));
    for (const layer of [...before, ...after]) this.seen.add(layer);
    this.work += (before.length + after.length) * WORK_FOR_A_LAYER;
    const isPublic = (layer: Layer): boolean => !layer.private;
    const routes = new Set(this.#compare(before.filter(isPublic), after.filter(isPublic)));
    const instances = new Set(this.#compare(before, after));
    return Array.from(routes.union(instances), (change) => {
      const alone = routes.has(change) ? "image-routes" : "instances";
      const audience = routes.has(change) && instances.has(change) ? "all" : alone;
      const byAudience = remembered(this.#changes, change, () => new Map());
      return remembered(byAudience, audience, () => ({ change, audience }));
    });
  }

  /** Returns a string that is equal for two lists of the same layer objects. */
  keyOf(layers: Layer[]): string {
    return layers.map((layer) => remembered(this.#ids, layer, () => this.#ids.size)).join();
  }

  #compare(before: Layer[], after: Layer[]): PartChange[] {
    return remembered(this.#compared, `${this.keyOf(before)} ${this.keyOf(after)}`, () =>
      this.#compareParts({ before, after }, (layers) => this.#render(layers)),
    );
  }

  #render(layers: Layer[]): ReadablePart[] {
    return remembered(this.#rendered, this.keyOf(layers), () => {
      const parts = renderReadable(layers);
      for (const { text } of parts) this.work += text.length;
      return parts;
    });
  }
}
