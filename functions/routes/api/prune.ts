import * as z from "zod";
import { prune } from "../../broker/prune.ts";
import { named } from "./names.ts";
import { operation } from "./operation.ts";
import { revisionField } from "./revisions.ts";

const pruneReply = named(
  "PruneResult",
  z.object({
    removed: z.array(revisionField).describe("In a dry run, those that would be."),
    kept: z.array(z.object({ revision: revisionField, reason: z.string() })),
    more: z.boolean().describe("Call again to remove the rest."),
  }),
);

export const pruneOperation = operation({
  id: "prune",
  summary: "Remove the revisions that no instance, channel or recent history needs.",
  scopes: ["publish"],
  body: {
    schema: named(
      "PruneRequest",
      z.strictObject({
        dryRun: z.boolean().default(false),
        keep: z
          .int()
          .min(0)
          .default(10)
          .describe("How many earlier revisions of each channel stay."),
      }),
    ),
  },
  statuses: { 200: "What was removed, and why the rest stay" },
  reply: pruneReply,
  handle: async ({ body }, services) => ({ body: await prune(services, body) }),
});
