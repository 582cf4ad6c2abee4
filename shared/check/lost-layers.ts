import type { Layer } from "../catalog/catalog.ts";
import { releaseRankOf } from "../catalog/match.ts";
import { indexReach, selectorOfImage } from "../catalog/reach.ts";
import { quoted } from "../errors.ts";
import { firstFew } from "../first-few.ts";
import type { SourceFile } from "../source-file.ts";
import type { ListedImage } from "./images.ts";

const MOST_NAMED = 5;

/**
 * Warns of each image that lacks a layer which the release before it has. A range that ends, such
 * as `<26`, would otherwise leave out a new release in silence.
 */
export function warnOfLostLayers(file: SourceFile, listed: ListedImage[], layers: Layer[]): void {
  // Successive images differ only in release, so no other layer can be lost.
  const reach = indexReach(layers.filter(({ match }) => match.some(({ ranges }) => ranges)));
  for (const releases of releaseLines(listed)) {
    let previous: { name: string; layers: Layer[] } | undefined;
    for (const images of releases) {
      const { image } = images[0] as ListedImage;
      const current = reach(image);
      const kept = new Set(current);
      const lost =
        previous?.layers.filter((layer) => !kept.has(layer)).map(({ name }) => name) ?? [];
      for (const entry of images) warn(file, entry, previous?.name ?? "", lost);
      previous = { name: image.name, layers: current };
    }
  }
}

/**
 * Groups the images that have a numbered release by OS, architecture and variant, and then by
 * release, oldest first.
 */
function releaseLines(listed: ListedImage[]): ListedImage[][][] {
  const numbered = listed.flatMap((entry) => {
    const selector = selectorOfImage(entry.image);
    const line = ["os", "arch", "variant"].map((field) => selector.values.get(field)).join("\n");
    const isNumbered = /^\d/.test(selector.values.get("release") ?? "");
    return isNumbered ? [{ entry, line, rank: releaseRankOf(selector) as string }] : [];
  });
  return Array.from(Map.groupBy(numbered, ({ line }) => line).values(), (line) =>
    [...Map.groupBy(line, ({ rank }) => rank)]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, images]) => images.map(({ entry }) => entry)),
  );
}

function warn(
  file: SourceFile,
  { image, offset, without }: ListedImage,
  previous: string,
  lost: string[],
): void {
  const isMeant = (name: string): boolean =>
    without.some((it) => (it.endsWith("*") ? name.startsWith(it.slice(0, -1)) : name === it));
  const names = lost.filter((name) => !isMeant(name));
  if (names.length === 0) return;
  file.warn(
    offset,
    `${quoted(image.name)} loses ${firstFew(names, MOST_NAMED)}, which ${quoted(previous)} has`,
    `widen release in ${names[0]}/layer.yaml; if the loss is meant, add without: [${JSON.stringify(names[0])}] to this image`,
  );
}
