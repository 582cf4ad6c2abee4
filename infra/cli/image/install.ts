import { rm } from "node:fs/promises";
import { failed } from "../../../shared/errors.ts";
import { writeAtomically } from "../../files.ts";
import { DS_IDENTIFY } from "./cloud-init-glue.ts";
import type { ImageFiles } from "./glue.ts";
import type { ImageRoot } from "./root.ts";

const MANIFEST = "/usr/lib/bootseal/installed-files";
/** Shell scripts and binaries are the only installed files that are run directly. */
const PROGRAM = /^(?:#!\/bin\/|.ELF)/;

/** Writes the files, and removes those that only an earlier install needed. */
export async function installFiles(root: ImageRoot, files: ImageFiles): Promise<void> {
  const earlier = (await root.read(MANIFEST))?.toString().split("\n").filter(Boolean) ?? [];
  // Every other path is Bootseal's own, so only this one could overwrite a file of the image's.
  if (DS_IDENTIFY in files && !earlier.includes(DS_IDENTIFY) && (await root.exists(DS_IDENTIFY))) {
    throw failed(`the image has its own ${DS_IDENTIFY}, which this mode replaces; remove it`);
  }
  // The guest's users must be able to run the agent, whatever the builder's umask.
  process.umask(0o022);
  for (const path of earlier)
    if (!(path in files)) await rm(await root.entry(path), { force: true });
  const manifest = `${Object.keys(files).join("\n")}\n`;
  for (const [path, content] of Object.entries({ [MANIFEST]: manifest, ...files })) {
    const mode = PROGRAM.test(content.slice(0, 8).toString()) ? 0o755 : 0o644;
    await writeAtomically(await root.entry(path), content, mode);
  }
}
