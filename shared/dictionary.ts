import * as z from "zod";
import { isObject } from "./is-object.ts";

/**
 * The schema of a JSON object whose keys the user chooses. It refuses the key `__proto__`, which
 * zod would silently drop.
 */
export function dictionary<Value>(value: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  return z.preprocess(
    (input, context) => {
      if (isObject(input) && Object.hasOwn(input, "__proto__")) {
        context.addIssue({
          code: "custom",
          path: ["__proto__"],
          message: "this name is not allowed",
        });
      }
      return input;
    },
    z.record(z.string(), value),
  );
}
