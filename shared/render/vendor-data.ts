import type { Layer } from "../catalog/catalog.ts";
import { configParts, JINJA, type Part } from "./config-parts.ts";
import { mergeLayers } from "./merge.ts";
import { portableJson, unicodeEscape } from "./scalar.ts";
import { planSteps } from "./steps.ts";

const STEP_TYPES = { boothook: "text/cloud-boothook", script: "text/x-shellscript" };

export function renderVendorData(layers: Layer[]): string {
  const { settings, steps } = mergeLayers(layers);
  const stepParts = planSteps(layers, steps).map(({ name, kind, jinja, content }) => ({
    type: jinja ? JINJA : STEP_TYPES[kind],
    filename: name,
    content,
  }));
  const archive = numbered([...configParts(layers, settings), ...stepParts])
    .map(portableJson)
    .join(",\n");
  // This header's name, anywhere near the start, makes cloud-init take the archive for MIME and drop it.
  const safe = archive.replace(/(mime)-(version:)/gi, `$1${unicodeEscape("-")}$2`);
  return `#cloud-config-archive\n[${safe}]\n`;
}

/** cloud-init saves scripts under these names, and runs them in name order. */
function numbered(parts: Part[]): Part[] {
  const width = Math.max(2, String(parts.length).length);
  return parts.map((part, index) => {
    const name = part.filename.replace(/[^\w.-]/g, "_").slice(0, 128);
    return { ...part, filename: `bootseal-${String(index).padStart(width, "0")}-${name}` };
  });
}
