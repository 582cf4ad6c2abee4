export const NEEDED_NODE = 24;

/** Returns nothing if this version of Node is new enough for `user`. */
export function whyTooOld(version: string, user: string): string | undefined {
  if (Number.parseInt(version, 10) >= NEEDED_NODE) return undefined;
  return `${user} needs Node ${NEEDED_NODE} or later, and this is Node ${version}`;
}
