export const NEEDED_NODE = 24;

/** Ends the process with a clear message if this Node is too old. */
export function requireNode(): void {
  if (Number.parseInt(process.versions.node, 10) >= NEEDED_NODE) return;
  console.error(
    `bootseal needs Node ${NEEDED_NODE} or later, and this is Node ${process.versions.node}.`,
  );
  process.exit(1);
}
