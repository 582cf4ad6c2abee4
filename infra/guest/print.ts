import { writeSync } from "node:fs";
import { failed, messageOf } from "../../shared/errors.ts";

const STANDARD_OUTPUT = 1;

/** Prints a line of a result. Unlike `console.log`, this throws if the line cannot be written. */
export function print(line: string): void {
  const bytes = Buffer.from(`${line}\n`);
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(STANDARD_OUTPUT, bytes, written, bytes.length - written);
    } catch (error) {
      // A pipe that does not block is full until its reader catches up.
      const reason = messageOf(error);
      if (!reason.startsWith("EAGAIN")) throw failed(`cannot print the result: ${reason}`);
    }
  }
}
