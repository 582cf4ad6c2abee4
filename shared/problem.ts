import * as z from "zod/mini";
import { BootsealError, type ErrorCode } from "./errors.ts";
import { parseJson } from "./parse.ts";

const essentials = {
  code: z.string().check(z.regex(/^[a-z-]{1,40}$/), z.describe("Stable; switch on this.")),
  detail: z.string(),
  errors: z.optional(z.array(z.object({ field: z.string(), message: z.string() }))),
};

/** The RFC 9457 problem document in which a broker reports every error. */
export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  ...essentials,
  requestId: z.string(),
});

/** Reads a problem document back into its error. Returns nothing if the text is not one. */
export function problemIn(text: string): BootsealError | undefined {
  try {
    const {
      code,
      detail,
      errors = [],
    } = parseJson(z.object(essentials), text, "failed", "the problem");
    return new BootsealError(code as ErrorCode, detail, { faults: errors });
  } catch {
    return undefined;
  }
}
