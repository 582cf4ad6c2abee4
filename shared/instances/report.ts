import * as z from "zod/mini";
import { limits } from "../limits.ts";

// A key ends up in a known_hosts file, so nothing in it can start another field or line there.
const HOST_KEY = /^((?:ssh|ecdsa|sk)-[\w@.-]{1,64} [A-Za-z0-9+/]+={0,2})(?: .*)?$/;

export const failureSchema = z.strictObject({
  side: z.enum(["platform", "tenant"], 'must be "platform" or "tenant"'),
  step: z.string("must be text").check(z.minLength(1), z.maxLength(limits.stepName)),
});

const hostKey = z.pipe(
  z.string("must be text").check(z.trim(), z.regex(HOST_KEY, "must be one SSH public key")),
  z.transform((key) => key.replace(HOST_KEY, "$1")),
);

/** What a guest says of its own provisioning. No field could hold a step's output. */
export const reportSchema = z
  .strictObject({
    state: z.enum(["ready", "failed"], 'must be "ready" or "failed"'),
    failures: z._default(z.array(failureSchema).check(z.maxLength(limits.failures)), []),
    hostKeys: z._default(z.array(hostKey).check(z.maxLength(limits.hostKeys)), []),
    /** The guest will not ask for its seed again. */
    keepsSeed: z._default(z.boolean(), false),
  })
  .check(
    z.refine(({ state, failures }) => state === "failed" || failures.length === 0, {
      path: ["state"],
      message: 'must be "failed" if there are failures',
    }),
  );

export type Report = z.output<typeof reportSchema>;
