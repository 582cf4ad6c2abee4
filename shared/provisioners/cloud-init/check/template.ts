import { SourceFile } from "../../../source-file.ts";
import { readYaml, type YamlNode } from "../../../yaml/read.ts";
import { STEP_KEYS } from "../merge.ts";
import { topLevelKeys } from "../template-keys.ts";

// An unclosed tag runs to the end, so that the rest is not searched again from each one.
const JINJA_TAG = /\{\{.*?(?:\}\}|$)|\{%.*?(?:%\}|$)|\{#.*?(?:#\}|$)/gs;

/** Stands for a value that only the guest knows. */
export const UNKNOWN_VALUE = "_";
/** The shortest text that a `{{ value }}` is blanked out to. A real key seldom holds it. */
export const UNKNOWN_WORD = UNKNOWN_VALUE.repeat(4);

/** A template with its tags blanked out, and everything else in its place. */
export function withoutJinja(text: string): string {
  return text.replace(JINJA_TAG, (tag) =>
    tag.replace(/[^\n]/g, tag.startsWith("{{") ? UNKNOWN_VALUE : " "),
  );
}

/**
 * Parses a template with its tags blanked out, if that leaves valid YAML. Syntax errors are not
 * reported, since the rendered text may not have them.
 */
export function sketchOf(template: SourceFile): YamlNode | undefined {
  return readYaml(new SourceFile(template.path, withoutJinja(template.text), template.allowance));
}

/**
 * Refuses a key such as `runcmd` in a template. Only the guest can render the list, so it cannot
 * become a step of its own, and the tenant's `runcmd` would replace it in silence.
 */
export function checkTemplateSteps(template: SourceFile): void {
  for (const { name: key, offset } of topLevelKeys(template.text)) {
    if (!STEP_KEYS.includes(key)) continue;
    const fix =
      "move it to a jinja script or to plain cloud-config, or set overridable: true in layer.yaml";
    template.error(offset, `a template's ${key} would be lost when the tenant sets ${key}`, fix);
  }
}
