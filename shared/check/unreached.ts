import type { Condition, Image, Layer } from "../catalog/catalog.ts";
import { unmetCondition } from "../catalog/match.ts";
import { indexReach, labelConditions, selectorOfImage } from "../catalog/reach.ts";
import { quoted } from "../errors.ts";
import { likelyMeant } from "../likely-meant.ts";
import { remembered } from "../remembered.ts";
import type { Selector } from "../selector/selector.ts";
import type { Problem } from "../source-file.ts";

/** Finds the file and line of one of a layer's conditions. */
type LocateCondition = (layer: Layer, field: string) => Pick<Problem, "file" | "line">;

const MOST_NAMED = 8;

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
  const conditional = layers.filter((it) => labelConditions(it).length < it.match.length);
  const reach = indexReach(conditional);
  const reached = new Set(images.values().flatMap(reach));
  const selectors = images.map((image) => selectorOfImage(image));
  const systems = valuesOf(selectors, "os");
  const findings = new Map<string, Finding | undefined>();
  return conditional.flatMap((layer) => {
    const match = layer.match.filter((it) => !labelConditions(layer).includes(it));
    const found = remembered(findings, JSON.stringify(match), () =>
      reached.has(layer) ? misspeltOs(match, systems) : whyUnreached(match, selectors),
    );
    if (!found) return [];
    const { field, ...text } = found;
    return { severity: "warning" as const, ...locate(layer, field), ...text };
  });
}

type Finding = Pick<Problem, "message" | "fix"> & { field: string };

/** Names the first condition that leaves no image. */
function whyUnreached(match: Condition[], selectors: Selector[]): Finding | undefined {
  let left = selectors;
  for (const condition of match) {
    const { field, anyOf } = condition;
    const meeting = left.filter((it) => !unmetCondition({ match: [condition] }, it));
    if (meeting.length === 0) {
      const known = valuesOf(left, field).slice(0, MOST_NAMED).join(", ") || "none";
      return {
        field,
        message: `this layer reaches no listed image, because of its ${field}, ${anyOf.join(" or ")}`,
        fix: `correct ${field} (the images have ${known}), or add the image to images.yaml`,
      };
    }
    left = meeting;
  }
  return undefined;
}

/** A layer with `os: [debian, ubunut]` does reach an image, so its mistake needs this search. */
function misspeltOs(match: Condition[], systems: string[]): Finding | undefined {
  for (const os of match.find(({ field }) => field === "os")?.anyOf ?? []) {
    const meant = !systems.includes(os) && likelyMeant(os, systems);
    if (!meant) continue;
    const fix = `did you mean "${meant}"? If not, add the image to images.yaml`;
    return { field: "os", message: `no listed image has the os ${quoted(os)}`, fix };
  }
  return undefined;
}

function valuesOf(selectors: Selector[], field: string): string[] {
  return [...new Set(selectors.flatMap(({ values }) => values.get(field) ?? []))];
}
