import * as z from "zod/mini";
import { notEmpty, oneOrMore, text } from "../issuer.ts";
import { ALGORITHMS, jwksSchema } from "./keys.ts";

const pointerSchema = z
  .string("must be a JSON Pointer")
  .check(z.regex(/^(?:\/(?:[^~/]|~[01])*)+$/, "must be a JSON Pointer, such as /submods/gce/zone"));

const scalar = z.union(
  [z.string(), z.number(), z.boolean()],
  "must be text, a number or a boolean",
);

const pointersSchema = oneOrMore(pointerSchema, "must be a JSON Pointer, or a list of them");

const ruleSchema = z
  .strictObject({
    /** A rule lists several claims where each kind of hardware has its own name for one fact. */
    claim: pointersSchema,
    equals: z.optional(scalar),
    oneOf: z.optional(z.array(scalar).check(z.minLength(1, "must list a value"))),
    contains: z.optional(scalar),
    empty: z.optional(z.literal(true, "must be true")),
  })
  .check(
    z.refine(
      (rule) => Object.keys(rule).length === 2,
      "needs one of equals, oneOf, contains and empty",
    ),
  );

export type Rule = z.infer<typeof ruleSchema>;

/** The fields that describe an issuer. Each may come from the operator's entry or from a preset. */
export const fieldsSchema = z.partial(
  z.strictObject({
    iss: text,
    algorithms: z
      .array(z.enum(ALGORITHMS, `must be one of ${ALGORITHMS.join(", ")}`))
      .check(notEmpty),
    jwks: jwksSchema,
    jwksUrl: text,
    audience: text,
    maxAgeSeconds: z.int("must be a whole number").check(z.positive("must be above 0")),
    rules: z.array(ruleSchema, "must be a list"),
    id: z.strictObject({
      claim: pointersSchema,
      lowercase: z.optional(z.boolean()),
    }),
    nonce: z.strictObject({
      claim: pointerSchema,
      encoding: z.optional(z.enum(["plain", "base64"], "must be plain or base64")),
    }),
    measurementClaims: z.record(z.string(), pointerSchema),
    mustPin: z.array(z.array(text).check(notEmpty)).check(notEmpty),
  }),
);

export type IssuerFields = z.infer<typeof fieldsSchema>;
