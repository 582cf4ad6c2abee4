import { checkLayer } from "../../check/layer.ts";
import { STEP_KEYS } from "../../provisioners/cloud-init/merge.ts";
import { isError, type Problem } from "../../source-file.ts";
import { isMap } from "../../yaml/value.ts";
import { Draft } from "./draft.ts";
import { importBoothooks, importScripts } from "./scripts.ts";
import { importSettings } from "./settings.ts";
import { sortParts } from "./sort.ts";
import type { VendorData } from "./split.ts";

export const LAYER_NAME = "50-imported";

const OVERRIDABLE = `# As before, a tenant's write_files, bootcmd, packages or runcmd replaces this layer's.
# Remove the next line to have both take effect.
overridable: true
`;
// The check finds only some secrets, so a person decides whether the layer can be public.
const PRIVATE = `# Only registered instances get this layer. Once you know that it holds no secret,
# remove the next line to serve it to every image, where anyone can read it.
private: true
`;
// Vendor-data that was saved from one machine often has these.
const ONE_MACHINE_KEYS = ["hostname", "fqdn", "random_seed"];

/** Turns the parts into a layer. `manifest` is the text of its layer.yaml. */
export async function draftLayer({
  parts,
  notes,
}: VendorData): Promise<{ draft: Draft; manifest: string }> {
  const draft = new Draft(parts.length);
  draft.notes.push(...notes);
  const sorted = sortParts(parts, draft);
  const { merged, replaceable } = importSettings(sorted["cloud-config"], draft);
  importBoothooks(sorted.boothook, draft);
  importScripts(sorted.script, isMap(merged.vendor_data) && "prefix" in merged.vendor_data, draft);

  const fixed = ONE_MACHINE_KEYS.filter((key) => key in merged).join(", ");
  if (fixed) draft.notes.push(`Every machine that gets this layer gets the same ${fixed}.`);
  const overridable = replaceable.some((key) => STEP_KEYS.includes(key));
  const open = `description: Imported vendor-data\n${overridable ? OVERRIDABLE : ""}`;
  await noteProblems(open, draft);
  return { draft, manifest: open + PRIVATE };
}

/** Passes on what the check refuses now, and what it would refuse once the layer was public. */
async function noteProblems(open: string, draft: Draft): Promise<void> {
  const errorsWith = async (manifest: string): Promise<Problem[]> =>
    (await checkLayer(LAYER_NAME, [["layer.yaml", manifest], ...draft.files])).problems.filter(
      isError,
    );
  const [ifPublic, ifPrivate] = [await errorsWith(open), await errorsWith(open + PRIVATE)];
  for (const { file, line, message, fix } of ifPrivate) {
    draft.notes.push(`To correct before publishing: ${file}:${line}: ${message} (${fix})`);
  }
  const messages = new Set(ifPrivate.map(({ message }) => message));
  const secrets = ifPublic.filter(({ message }) => !messages.has(message));
  if (secrets.length === 0) return;
  draft.notes.push(
    `There are secrets at ${secrets.map((it) => `${it.file}:${it.line}`).join(", ")}. ` +
      "Move them to a private layer of their own before you open this one.",
  );
}
