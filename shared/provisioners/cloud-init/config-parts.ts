import { type Layer, pathOf } from "../../catalog/catalog.ts";
import { unicodeEscape } from "../../yaml/spelling.ts";
import { isMap, toYaml, type ValueMap } from "../../yaml/value.ts";
import type { ArchivePart } from "./archive.ts";
import { isConfigTemplate, mergeLayers } from "./merge.ts";
import { templateKeys } from "./template-keys.ts";

export const JINJA = "text/jinja2";
const MERGE_UNDER_EARLIER_PARTS = {
  "Merge-Type": "list(prepend)+dict(no_replace,recurse_list)+str()",
};
// A statement may trim the blanks before a key, so one that is indented this far may be top-level.
const DEEPEST_INDENT = 8;

/**
 * The cloud-config parts, which the guest merges. cloud-init's only recursive merge lets the
 * earlier part win, so the parts are in reverse layer order.
 */
export function configParts(layers: Layer[], settings: ValueMap): ArchivePart[] {
  const plain = {
    type: "text/cloud-config",
    filename: "settings",
    content: `#cloud-config\n${toYaml(settings)}`,
  };
  return [plain, ...templateParts(layers)]
    .reverse()
    .map((part, index) => (index > 0 ? { ...part, ...MERGE_UNDER_EARLIER_PARTS } : part));
}

/**
 * All plain cloud-config is one part, and every template wins over it. So where a later layer sets
 * a key that an earlier template sets, its value is repeated in a part that outranks the template.
 */
function templateParts(layers: Layer[]): ArchivePart[] {
  const parts: ArchivePart[] = [];
  const setByTemplates = new Set<string>();
  for (const layer of layers) {
    const contested = setByTemplates.size > 0 ? Object.entries(mergeLayers([layer]).settings) : [];
    const repeated = scalarsOf(
      Object.fromEntries(contested.filter(([key]) => setByTemplates.has(key))),
    );
    if (repeated)
      parts.push({ type: JINJA, filename: layer.name, content: literalTemplate(repeated) });
    for (const file of layer.files.filter(isConfigTemplate)) {
      parts.push({ type: JINJA, filename: pathOf(layer, file), content: file.content });
      for (const { name, indent } of templateKeys(file.content))
        if (indent <= DEEPEST_INDENT) setByTemplates.add(name);
    }
  }
  return parts;
}

/** Lists are left out, since they would be appended twice. */
function scalarsOf(map: ValueMap): ValueMap | undefined {
  const kept = Object.entries(map).flatMap(([key, value]) => {
    const scalars = isMap(value) ? scalarsOf(value) : value;
    return scalars === undefined || Array.isArray(scalars) ? [] : [[key, scalars]];
  });
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

// Writes a config as a template that renders to itself. Text that looks like a jinja tag can only
// be inside a quoted string, so it is escaped there.
function literalTemplate(config: ValueMap): string {
  return `## template: jinja\n#cloud-config\n${toYaml(config).replace(/\{(?=[{%#])/g, unicodeEscape)}`;
}
