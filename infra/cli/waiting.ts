import type { WaitOptions } from "../../functions/client/retry.ts";
import { wholeNumber } from "./options.ts";
import { say } from "./output.ts";

/** Parses an option that says how long to wait. */
export const seconds = wholeNumber(0, 7 * 24 * 3600);

/** Returns the options for a wait of `limit` seconds, which says its reason whenever that changes. */
export function waiting(limit: number): WaitOptions {
  let said = "";
  return {
    waitMs: limit * 1000,
    onRetry({ message }) {
      if (message !== said) say(`Waiting: ${message}`);
      said = message;
    },
  };
}
