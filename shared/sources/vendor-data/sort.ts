import { withoutJinja } from "../../provisioners/cloud-init/check/template.ts";
import type { Draft } from "./draft.ts";
import type { Kind } from "./file-names.ts";
import { isText, type Part, type TextPart, TYPES, typeByStart } from "./part.ts";

const KINDS = new Map<string | undefined, Kind>([
  [TYPES.config, "cloud-config"],
  [TYPES.patch, "cloud-config"],
  [TYPES.boothook, "boothook"],
  [TYPES.script, "script"],
]);
const TEMPLATE_HEADER = /^\s*##[ \t]*template:[ \t]*jinja[ \t]*\n/i;
const NEVER_RUN = "this type is saved but never run when it is in vendor-data";

/**
 * Sorts the parts by the cloud-init handler that takes them, and leaves out those that a layer
 * cannot hold or that no handler takes.
 */
export function sortParts(parts: Part[], draft: Draft): Record<Kind, TextPart[]> {
  const sorted: Record<Kind, TextPart[]> = { "cloud-config": [], boothook: [], script: [] };
  let hasHandler = false;
  for (const part of parts) {
    const { type, isArchived, unseen, caveat } = part;
    const isInclude = type === TYPES.include || type === TYPES.includeOnce;
    const isStock = KINDS.has(type) || type === TYPES.template;
    if (unseen) {
      draft.ignore(part, unseen);
    } else if (isInclude && !isArchived) {
      const reason = "a signature cannot cover what a URL serves";
      draft.leaveOut(part, `${reason}; download each document into the layer`);
    } else if (type === TYPES.handler) {
      hasHandler = true;
      draft.leaveOut(part, "a layer cannot hold a part handler; do its work in a boothook");
    } else if (!isStock && (type !== TYPES.archive || isArchived)) {
      if (hasHandler) draft.leaveOut(part, "the part handler may act on it; move it with that");
      else draft.ignore(part, whyUnhandled(part));
    } else if (!isText(part)) {
      draft.leaveOut(part, "it is not UTF-8 text; convert it, or put it in write_files as base64");
    } else {
      const kind = KINDS.get(type) ?? kindOfTemplate(part, draft);
      if (!kind) continue;
      if (caveat) draft.notes.push(`${part.name} may not have worked as it will now: ${caveat}.`);
      sorted[kind].push(type === TYPES.template ? withUsualHeader(part) : part);
    }
  }
  return sorted;
}

function whyUnhandled({ type, isArchived }: Part): string {
  if (type === `${TYPES.script}-per-boot`)
    return `${NEVER_RUN}; to run it on every boot, add it as a #cloud-boothook`;
  if (type === `${TYPES.script}-per-instance` || type === `${TYPES.script}-per-once`)
    return `${NEVER_RUN}; to run it once, add it as a script`;
  if (isArchived) return "nothing handles this type inside an archive";
  return type === TYPES.plain
    ? "its first line is not #cloud-config, #! or another that cloud-init knows"
    : "nothing handles this type, unless the image has a part handler of its own";
}

/** cloud-init goes by the first line that a template renders. */
function kindOfTemplate(part: TextPart, draft: Draft): Kind | undefined {
  const body = part.content.replace(TEMPLATE_HEADER, "");
  const type = typeByStart(withoutJinja(body));
  if (body === part.content) {
    draft.ignore(part, "its first line is not ## template: jinja");
  } else if (KINDS.has(type) && type !== TYPES.patch) {
    return KINDS.get(type);
  } else if (/^\s*#?\{/.test(body)) {
    const reason = "only the guest knows what it renders";
    draft.leaveOut(part, `${reason}; add it with #cloud-config or #! as its second line`);
  } else {
    draft.ignore(part, "it does not render to #cloud-config, #! or #cloud-boothook");
  }
  return undefined;
}

function withUsualHeader(part: TextPart): TextPart {
  return { ...part, content: part.content.replace(TEMPLATE_HEADER, "## template: jinja\n") };
}
