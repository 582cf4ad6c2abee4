import { whyTooOld } from "../shared/node-version.ts";

/** Ends the process with a clear message if this Node is too old. */
export function requireNode(): void {
  const reason = whyTooOld(process.versions.node, "bootseal");
  if (!reason) return;
  console.error(`${reason}.`);
  process.exit(1);
}
