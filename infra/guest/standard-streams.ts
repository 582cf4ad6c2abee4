import { fstatSync, openSync } from "node:fs";

/**
 * Puts /dev/null in the place of any standard stream that is closed. Node does this itself. In the
 * compiled agent, the next file or socket would take that number, and get what is printed.
 */
export function openStandardStreams(): void {
  for (const stream of [0, 1, 2]) {
    try {
      fstatSync(stream);
    } catch {
      openSync("/dev/null", "r+");
    }
  }
}
