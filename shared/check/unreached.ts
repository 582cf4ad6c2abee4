import type { Condition, Image, Layer } from "../catalog/catalog.ts";
import { ImageIndex } from "../catalog/image-index.ts";
import { unmetCondition } from "../catalog/match.ts";
import { labelConditions, selectorOfImage } from "../catalog/reach.ts";
import { quoted } from "../errors.ts";
import { likelyMeant } from "../likely-meant.ts";
import { remembered } from "../remembered.ts";
import type { Selector } from "../selector/selector.ts";
import type { Problem } from "../source-file.ts";

/** Finds the file and line of one of a layer's conditions. */
type LocateCondition = (layer: Layer, field: string) => Pick<Problem, "file" | "line">;

const MOST_NAMED = 8;
// Saying what the images have takes a search through all of them, so only the first warnings do.
const MOST_SEARCHES = 200;

/**
 * A misspelt `os`, or a `release` that is too exact, is a valid condition that no guest meets. Only
 * the list of images can show that.
 */
export function warnOfUnreached(
  layers: Layer[],
  images: Image[],
  locate: LocateCondition,
): Problem[] {
  if (images.length === 0) return [];
  const selectors = images.map((image) => selectorOfImage(image));
  const index = new ImageIndex(selectors);
  const systems = valuesOf(selectors, "os");
  const isListed = new Set(systems);
  let searches = 0;

  function examine(match: Condition[]): Finding | undefined {
    const at = match.findIndex((_, last) => !index.anyMeets(match.slice(0, last + 1)));
    const unmet = match[at];
    if (unmet) {
      const earlier = { match: match.slice(0, at) };
      const left =
        searches++ < MOST_SEARCHES && selectors.filter((it) => !unmetCondition(earlier, it));
      return unreached(unmet, left ? valuesOf(left, unmet.field) : undefined);
    }
    const named = match.find(({ field }) => field === "os")?.anyOf ?? [];
    return misspeltOs(
      named.filter((os) => !isListed.has(os)),
      systems,
    );
  }

  const findings = new Map<string, Finding | undefined>();
  return layers.flatMap((layer) => {
    const onLabels = labelConditions(layer);
    const match = layer.match.filter((it) => !onLabels.includes(it));
    const found = remembered(findings, JSON.stringify(match), () => examine(match));
    if (!found) return [];
    const { field, ...text } = found;
    return { severity: "warning" as const, ...locate(layer, field), ...text };
  });
}

type Finding = Pick<Problem, "message" | "fix"> & { field: string };

/** Names the first condition that leaves no image. `known` are the values that would leave one. */
function unreached({ field, anyOf }: Condition, known: string[] | undefined): Finding {
  const hint = known ? ` (the images have ${known.slice(0, MOST_NAMED).join(", ") || "none"})` : "";
  return {
    field,
    message: `this layer reaches no listed image, because of its ${field}, ${anyOf.join(" or ")}`,
    fix: `correct ${field}${hint}, or add the image to images.yaml`,
  };
}

/** A layer with `os: [debian, ubunut]` does reach an image, so its mistake needs this search. */
function misspeltOs(unlisted: string[], systems: string[]): Finding | undefined {
  for (const os of unlisted) {
    const meant = likelyMeant(os, systems);
    if (!meant) continue;
    const fix = `did you mean "${meant}"? If not, add the image to images.yaml`;
    return { field: "os", message: `no listed image has the os ${quoted(os)}`, fix };
  }
  return undefined;
}

function valuesOf(selectors: Selector[], field: string): string[] {
  return [...new Set(selectors.flatMap(({ values }) => values.get(field) ?? []))];
}
