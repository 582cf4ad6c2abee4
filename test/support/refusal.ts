import { expect } from "vitest";

/** Matches the result of a command that exited with `code` and gave `reason`. */
export const refused = (reason, code = 1) => ({ code, stderr: expect.stringContaining(reason) });
