import { countBelow } from "../count-below.ts";
import { remembered } from "../remembered.ts";
import { inRange } from "../selector/release.ts";
import type { Selector } from "../selector/selector.ts";
import type { Condition } from "./catalog.ts";
import { releaseRankOf } from "./match.ts";

/** Tells whether any of some images meets a list of conditions, without trying each image. */
export class ImageIndex {
  readonly #images: Selector[];
  readonly #byField = new Map<string, Map<string | undefined, ImageIndex>>();
  #ranks: string[] | undefined;

  constructor(images: Selector[]) {
    this.#images = images;
  }

  /** A layer has at most one condition on the release, and that is tried last. */
  anyMeets(conditions: Condition[]): boolean {
    const exact = conditions.find(({ ranges }) => !ranges);
    if (exact) {
      const rest = conditions.filter((it) => it !== exact);
      return exact.anyOf.some((value) => this.#byValueOf(exact.field).get(value)?.anyMeets(rest));
    }
    const ranges = conditions[0]?.ranges;
    if (!ranges) return this.#images.length > 0;
    return ranges.some((range) => {
      const rank = this.#lowestRankFrom(range[0]);
      return rank !== undefined && inRange(range, rank);
    });
  }

  #byValueOf(field: string): Map<string | undefined, ImageIndex> {
    return remembered(this.#byField, field, () => {
      const groups = Map.groupBy(this.#images, ({ values }) => values.get(field));
      return new Map(Array.from(groups, ([value, images]) => [value, new ImageIndex(images)]));
    });
  }

  #lowestRankFrom(from: string): string | undefined {
    this.#ranks ??= this.#images.flatMap((image) => releaseRankOf(image) ?? []).sort();
    return this.#ranks[countBelow(this.#ranks, from)];
  }
}
