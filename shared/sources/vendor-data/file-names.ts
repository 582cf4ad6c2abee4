import { type TextPart, TYPES } from "./part.ts";

export type Kind = "cloud-config" | "boothook" | "script";

const EXTENSIONS: [interpreter: RegExp, extension: string][] = [
  [/\b(?:a|ba|da|k|z)?sh\b/, ".sh"],
  [/python/, ".py"],
  [/perl/, ".pl"],
  [/ruby/, ".rb"],
];

/**
 * Names a part's file for what it is, such as `script-setup.sh`. The part's own extension is
 * dropped, since it could have the catalog ignore the file, or take it for a backup or Ignition's.
 */
export function fileName(kind: Kind, { name, type, content }: TextPart): string {
  const words = name
    .replace(/^part-\d+$|(?<=\w)\.\w{1,8}$/, "")
    .toLowerCase()
    .match(/[a-z\d]+/g);
  const stem = words?.join("-").slice(0, 60) ?? "";
  const interpreter = /#!.*/.exec(content)?.[0] ?? "";
  const extension =
    kind === "cloud-config" ? ".yaml" : EXTENSIONS.find(([it]) => it.test(interpreter))?.[1];
  const base = `-${stem}-`.includes(`-${kind}-`) ? stem : [kind, stem].filter(Boolean).join("-");
  return `${base}${extension ?? ""}${type === TYPES.template ? ".j2" : ""}`;
}
