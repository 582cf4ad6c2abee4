import { jsonSize } from "../../bytes.ts";
import type { Layer } from "../../catalog/catalog.ts";
import { toValueMap } from "../../yaml/value.ts";
import type { Identity } from "../identity.ts";
import { numbered, toArchive, toEntry } from "./archive.ts";
import { configParts, JINJA } from "./config-parts.ts";
import { handlerEntries, planPart } from "./handler-parts.ts";
import { splitIdentity } from "./identity.ts";
import { mergeLayers } from "./merge.ts";
import { moduleRuns, planSteps } from "./steps.ts";

const STEP_TYPES = { boothook: "text/cloud-boothook", script: "text/x-shellscript" };

/**
 * The settings and scripts are parts that cloud-init knows. The rest goes into a plan for
 * Bootseal's part handler, whose code comes along only if there is a plan. docs/steps.md says why.
 */
export function renderVendorData(
  layers: Layer[],
  record?: Identity,
  handlerCode = handlerEntries,
): string {
  const merged = mergeLayers(layers);
  const { settings, identity } = splitIdentity(merged.settings, layers, record);
  const steps = planSteps(layers, merged.steps);
  const scripts = steps
    .filter((step) => step.kind !== "list")
    .map(({ name, kind, jinja, content }) => ({
      type: jinja ? JINJA : STEP_TYPES[kind],
      filename: name,
      content,
    }));
  const parts = [...configParts(layers, settings), ...scripts];
  const saved = numbered(parts);
  const entries = saved.map(toEntry);
  const plan = { steps: moduleRuns(steps), ...(identity && { identity }) };
  if (record) {
    // A report calls each part by its name in the catalog. The code comes first, to watch them.
    const names = saved.map(({ filename }, index) => [filename, parts[index]?.filename]);
    const reporting = { ...plan, parts: toValueMap(Object.fromEntries(names)) };
    return toArchive([...handlerCode(reporting), ...entries, toEntry(planPart(reporting, true))]);
  }
  if (identity || Object.keys(plan.steps).length > 0)
    entries.push(...handlerCode(plan), toEntry(planPart(plan, false)));
  return toArchive(entries);
}

/** This leaves out the handler's code, which a document holds once however many layers it has. */
export function sizeOf(layer: Layer): number {
  return jsonSize(renderVendorData([layer], undefined, () => []));
}
