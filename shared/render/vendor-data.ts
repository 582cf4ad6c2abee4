import { type Layer, pathOf } from "../catalog/catalog.ts";
import { mergeLayers } from "./merge.ts";
import { portableJson, unicodeEscape } from "./scalar.ts";
import { planSteps } from "./steps.ts";
import { toYaml } from "./value.ts";

export interface Part {
  type: string;
  filename: string;
  content: string;
  "Merge-Type"?: string;
}

const JINJA = "text/jinja2";
const STEP_TYPES = { boothook: "text/cloud-boothook", script: "text/x-shellscript" };
// cloud-init's only recursive merge lets the earlier part win, so templates go first, in reverse.
const MERGE_UNDER_EARLIER_PARTS = { "Merge-Type": "list(prepend)+dict(no_replace,recurse_list)+str()" };

export function renderVendorData(layers: Layer[]): string {
  const archive = renderParts(layers).map(portableJson).join(",\n");
  // This header's name, anywhere near the start, makes cloud-init take the archive for MIME and drop it.
  const safe = archive.replace(/(mime)-(version:)/gi, `$1${unicodeEscape("-")}$2`);
  return `#cloud-config-archive\n[${safe}]\n`;
}

export function renderParts(layers: Layer[]): Part[] {
  const { settings, steps } = mergeLayers(layers);
  const templates = layers.flatMap((layer) =>
    layer.files
      .filter((file) => file.kind === "cloud-config" && file.jinja)
      .map((file) => ({ type: JINJA, filename: pathOf(layer, file), content: file.content })),
  );
  const configs = [
    ...templates.reverse(),
    { type: "text/cloud-config", filename: "settings", content: `#cloud-config\n${toYaml(settings)}` },
  ];
  return numbered([
    ...configs.map((part, index) => (index > 0 ? { ...part, ...MERGE_UNDER_EARLIER_PARTS } : part)),
    ...planSteps(layers, steps).map(({ name, kind, jinja, content }) => ({
      type: jinja ? JINJA : STEP_TYPES[kind],
      filename: name,
      content,
    })),
  ]);
}

/** cloud-init saves scripts under these names, and runs them in name order. */
function numbered(parts: Part[]): Part[] {
  const width = Math.max(2, String(parts.length).length);
  return parts.map((part, index) => {
    const name = part.filename.replace(/[^\w.-]/g, "_").slice(0, 128);
    return { ...part, filename: `bootseal-${String(index).padStart(width, "0")}-${name}` };
  });
}
