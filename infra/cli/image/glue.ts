import { readFileSync } from "node:fs";
import { packageFile } from "../../package-files.ts";

export const UNITS = "/usr/lib/systemd/system";

/** The contents of the files to install, by their paths in the guest. */
export type ImageFiles = Record<string, string | Buffer>;

/** Reads a piece of glue: a script, unit or setting that makes a provisioner call the agent. */
export function glueFile(name: string): Buffer {
  return readFileSync(packageFile(`infra/guest/glue/${name}`));
}
