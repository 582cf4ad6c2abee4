import type { Bytes } from "../../../shared/bytes.ts";

/**
 * Takes the place of the function in shared/base64.ts, for code that imports `#base64` on Node. It
 * is ten times as fast. It uses `atob`, which throws on text that is not base64, as Buffer does not.
 */
export function fromBase64(text: string): Bytes {
  return Buffer.from(atob(text), "latin1");
}
