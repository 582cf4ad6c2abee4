import { type LayerFile, OPEN_MANIFEST } from "../../catalog/catalog.ts";
import { hasCode } from "../../errors.ts";
import { checkCloudConfig } from "../../provisioners/cloud-init/check/cloud-config.ts";
import { mergeLayers } from "../../provisioners/cloud-init/merge.ts";
import { SourceFile } from "../../source-file.ts";
import { isNull, readYaml } from "../../yaml/read.ts";
import { unfoldYaml } from "../../yaml/unfold.ts";
import { own, toYaml, type ValueMap } from "../../yaml/value.ts";
import { refuse } from "../input.ts";
import type { Draft } from "./draft.ts";
import { fileName } from "./file-names.ts";
import { applyPatch, isSameValue } from "./json-patch.ts";
import { mergePart } from "./mergers.ts";
import { type TextPart, TYPES } from "./part.ts";
import { Templates } from "./templates.ts";

const NEEDS_UNREAD_PART =
  "it may patch a template, or a part that the import could not read; make its changes by hand";

interface MergedParts {
  /** What cloud-init made of all the parts, apart from the templates. */
  merged: ValueMap;
  /** The top-level keys, of templates too, whose lists a tenant's would have replaced. */
  replaceable: string[];
}

/**
 * Adds the cloud-config parts to the draft. If the broker would merge them to the same result as
 * cloud-init did, each stays a file of its own, with its comments. Otherwise they become one file.
 */
export function importSettings(parts: TextPart[], draft: Draft): MergedParts {
  let result: ValueMap = {};
  const applied = new Map<TextPart, ValueMap>();
  const templates = new Templates(draft);
  // Once a part is unread or is a template, a patch that fails here may have worked in cloud-init.
  let hasReadAll = draft.gaps.length === 0;
  for (const part of parts) {
    if (part.type === TYPES.template) {
      result = templates.add(part, result);
      hasReadAll = false;
      continue;
    }
    const isPatch = part.type === TYPES.patch;
    try {
      const config = isPatch ? {} : readConfig(part, draft);
      hasReadAll &&= config !== undefined;
      if (!config) continue;
      const earlier = result;
      result = isPatch
        ? applyPatch(earlier, part.content)
        : mergePart(earlier, config, part.mergeType);
      templates.compareLater(part, isPatch ? changedKeys(earlier, result) : Object.keys(config));
      applied.set(part, config);
    } catch (error) {
      if (!hasCode(error, "invalid-file")) throw error;
      if (hasReadAll || !isPatch) draft.ignore(part, `it cannot be merged: ${error.message}`);
      else draft.leaveOut(part, NEEDS_UNREAD_PART);
    }
  }
  const { merge_how, merge_type, ...merged } = result;
  const joinsTenant = Boolean(merge_how ?? merge_type);
  if (joinsTenant) {
    draft.notes.push(
      "The merge rule for the tenant's cloud-config is gone. Files, packages and commands still run beside " +
        "the tenant's, but the tenant's other lists now replace this layer's.",
    );
  }
  if (isSameValue(mergedByBroker(applied), merged)) {
    for (const part of applied.keys()) if (part.type === TYPES.config) keep(part, draft);
  } else {
    const file = draft.add(
      "cloud-config-merged.yaml",
      `#cloud-config\n${unfoldYaml(toYaml(merged))}`,
    );
    const names = Array.from(applied.keys(), ({ name }) => name).join(", ");
    draft.notes.push(
      `${file} is what cloud-init made of ${names}, without their comments: the broker merges by other rules.`,
    );
  }
  const replaceable = [...templates.keys.keys(), ...(joinsTenant ? [] : Object.keys(merged))];
  return { merged, replaceable };
}

function changedKeys(before: ValueMap, after: ValueMap): string[] {
  return Object.entries(after).flatMap(([key, value]) =>
    isSameValue(value, own(before, key)) ? [] : [key],
  );
}

function readConfig(part: TextPart, draft: Draft): ValueMap | undefined {
  if (/^\s*## ?template: ?jinja/i.test(part.content)) {
    draft.notes.push(
      `${part.name} is labelled text/cloud-config, so its template was never rendered, nor is it now.`,
    );
  }
  const source = new SourceFile(part.name, part.content);
  const tree = readYaml(source);
  if (!tree || source.failed) {
    // PyYAML accepts some of what the check refuses, so this part may have been in force.
    const file = keep(part, draft);
    draft.notes.push(
      `${file} has YAML to correct. Then compare its keys with the other files': it was not merged.`,
    );
    return undefined;
  }
  if (tree.kind !== "map" && !isNull(tree)) refuse("it is not a map");
  return checkCloudConfig(source, tree);
}

function keep(part: TextPart, draft: Draft): string {
  const { content } = part;
  return draft.add(
    fileName("cloud-config", part),
    /^\s*#cloud-config(?![\w-])/i.test(content) ? content : `#cloud-config\n${content}`,
  );
}

function mergedByBroker(applied: Map<TextPart, ValueMap>): ValueMap {
  const files = Array.from(
    applied,
    ([{ name }, config]): LayerFile => ({
      name,
      kind: "cloud-config",
      content: JSON.stringify(config),
    }),
  );
  return mergeLayers([{ ...OPEN_MANIFEST, name: "", overridable: true, files }]).settings;
}
