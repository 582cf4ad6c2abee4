import { inRange, rankRelease } from "../selector/release.ts";
import type { Selector } from "../selector/selector.ts";
import type { Condition, Layer } from "./catalog.ts";

export function releaseRankOf(selector: Selector): string | undefined {
  const release = selector.values.get("release");
  return release === undefined ? undefined : rankRelease(release);
}

/** The first condition that stops a layer from applying, if any does. */
export function unmetCondition(
  layer: Pick<Layer, "match">,
  selector: Selector,
  releaseRank: string | undefined = releaseRankOf(selector),
): Condition | undefined {
  return layer.match.find(({ field, anyOf, ranges }) => {
    if (ranges)
      return releaseRank === undefined || !ranges.some((range) => inRange(range, releaseRank));
    const value = selector.values.get(field);
    return value === undefined || !anyOf.includes(value);
  });
}
