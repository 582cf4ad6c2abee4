import { join } from "node:path";
import { bootseal } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

/** A folder that `bootseal init` has made. */
export async function makeProject(...options) {
  const folder = await scratchFolder("project");
  const { code, stderr } = await bootseal(["init", folder, ...options]);
  if (code !== 0) throw new Error(stderr);
  return folder;
}

export const vendoredCli = (project) => [
  process.execPath,
  join(project, "vendor/bootseal/dist/cli/bootseal.js"),
];
