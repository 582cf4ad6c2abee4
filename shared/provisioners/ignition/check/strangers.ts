import type { Stranger } from "../../provisioner.ts";

export const TRANSPILE =
  "keep it outside the catalog, and put what butane --strict FILE prints in the layer as NAME.ign";

/** JSON cannot have a line that starts with an unquoted key. */
export function isButane(text: string): boolean {
  return /^variant: /m.test(text) && /^version: /m.test(text);
}

export function nameStranger(name: string, text: string): Stranger | undefined {
  if (isButane(text) || /\.(?:bu|butane|fcc)$/i.test(name))
    return { what: "a Butane config", fix: TRANSPILE };
  if (text.trimStart().startsWith("{") && /"ignition"\s*:/.test(text))
    return { what: "an Ignition config under another name", fix: "name it *.ign" };
  return undefined;
}
