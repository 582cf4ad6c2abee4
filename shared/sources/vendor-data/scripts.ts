import type { Draft } from "./draft.ts";
import { fileName } from "./file-names.ts";
import { type TextPart, TYPES, typeByStart } from "./part.ts";

const BOOTHOOK_HEADER = /^\s*#cloud-boothook/i;
const NO_INTERPRETER = "it has no #! line, so it could not be run; add one if it should run";

/** cloud-init runs each boothook as it meets it. */
export function importBoothooks(boothooks: TextPart[], draft: Draft): void {
  for (const part of boothooks) {
    const { type, content } = part;
    const script = content.replace(BOOTHOOK_HEADER, "").trimStart();
    if (type === TYPES.template) draft.add(fileName("boothook", part), content);
    else if (!script.startsWith("#!")) draft.ignore(part, NO_INTERPRETER);
    else draft.add(fileName("boothook", part), `#cloud-boothook\n${script}`);
  }
}

/**
 * cloud-init saves scripts under their cleaned names, and runs them in that order. `hasPrefix` says
 * that the cloud-config names a command to run each with, which may not need a #! line.
 */
export function importScripts(scripts: TextPart[], hasPrefix: boolean, draft: Draft): void {
  const saved = new Map<string, TextPart>();
  for (const script of scripts) {
    const name = script.name.replaceAll("/", "_").replace(/[^\w.()-]/g, "");
    const earlier = saved.get(name);
    if (earlier) draft.ignore(earlier, "a later script of the same name overwrote it");
    if (/^\.{0,2}$/.test(name)) draft.ignore(script, "it could not be saved under that name");
    else saved.set(name, script);
  }
  for (const [, part] of [...saved].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (part.type === TYPES.template || typeByStart(part.content) === TYPES.script) {
      const file = draft.add(fileName("script", part), part.content.trimStart());
      if (/^\s/.test(part.content))
        draft.notes.push(`${file} may not have run before: blank space came before its #! line.`);
    } else if (hasPrefix) {
      draft.leaveOut(part, "vendor_data.prefix may have run it; add it with a #! line");
    } else {
      draft.ignore(part, NO_INTERPRETER);
    }
  }
}
