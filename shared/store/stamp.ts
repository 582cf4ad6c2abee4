import { toHex } from "../bytes.ts";

/** No request runs this long, so work that began earlier and has not ended never will. */
export const ABANDONED_AFTER_MINUTES = 10;

/** Names one piece of work, and says when it began. */
export function newStamp(now: number): string {
  return `${Math.floor(now).toString(36)}-${toHex(crypto.getRandomValues(new Uint8Array(6)))}`;
}

export function isAbandoned(stamp: string, now: number): boolean {
  // A damaged stamp counts as abandoned, so that it cannot block anything for ever.
  return !(now - Number.parseInt(stamp, 36) <= ABANDONED_AFTER_MINUTES * 60_000);
}
