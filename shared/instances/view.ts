import * as z from "zod";
import type { Instance } from "./instance.ts";
import { STATES, stateOf } from "./life.ts";
import { type Digest, outlineOf } from "./parts.ts";
import { instanceRecordSchema } from "./record.ts";
import { failureSchema } from "./report.ts";
import { warningSchema, warningsOf } from "./warnings.ts";

const contentView = z.object({ size: z.int(), sha256: z.string(), content: z.string().optional() });

const statusSchema = z.object({
  state: z.enum(STATES),
  reportedAt: z.string().optional(),
  revision: z.string().optional().describe("The revision that the guest booted."),
  failures: z.array(failureSchema).describe("The guest's own word, which may be any text."),
  hostKeys: z.array(z.string()),
  seed: z.enum(["open", "closed"]).optional().describe("Only for seed-url delivery."),
});

export const instanceViewSchema = z.object({
  id: z.string(),
  ...instanceRecordSchema.shape,
  revision: z.string(),
  layers: z.array(z.string()),
  admin: z
    .object({
      name: z.string(),
      hasPassword: z.boolean(),
      passwordHash: z.string().optional(),
      passwordLogin: z.boolean().optional(),
    })
    .optional(),
  networkConfig: contentView.optional(),
  platform: z.record(z.string(), contentView).optional(),
  userData: contentView.optional().describe("Its content is base64."),
  status: statusSchema,
  createdAt: z.string(),
  updatedAt: z.string(),
  createdBy: z.string().optional().describe("The name of the API token."),
  updatedBy: z.string().optional(),
  warnings: z
    .array(warningSchema)
    .describe("What the guest will not be able to use of this record."),
  token: z.string().optional().describe("Shown once, when it is made."),
  seedUrl: z.string().optional(),
});

export const instanceSummarySchema = z.object({
  ...instanceViewSchema.pick({
    id: true,
    delivery: true,
    selector: true,
    revision: true,
    hostname: true,
    updatedAt: true,
  }).shape,
  ...statusSchema.pick({ state: true, reportedAt: true, failures: true, seed: true }).shape,
});

export type InstanceView = z.output<typeof instanceViewSchema>;
export type InstanceSummary = z.output<typeof instanceSummarySchema>;

/** With secrets, the instance must have its record's parts in it. */
export async function viewInstance(
  instance: Instance,
  withSecrets: boolean,
): Promise<InstanceView> {
  const { id, record, parts, seed, createdAt, updatedAt, createdBy, updatedBy } = instance;
  const { admin } = record;
  const userData = await outlineOf(parts, "userData");
  const networkConfig = await outlineOf(parts, "networkConfig");
  const platform = await outlineOf(parts, "platform");
  const secret = <T>(part: { value: T } | { key: string } | undefined): T | undefined =>
    withSecrets && part && "value" in part ? part.value : undefined;
  const view = (
    { size, sha256 }: Digest,
    content: string | undefined,
  ): z.output<typeof contentView> => ({ size, sha256, content });
  const files = Object.entries(platform ?? {}).map(([name, digest]) => [
    name,
    view(digest, secret(parts.platform)?.[name]),
  ]);
  return {
    id,
    ...record,
    revision: seed.revision,
    layers: seed.layers,
    admin: admin && {
      ...admin,
      hasPassword: admin.passwordHash !== undefined,
      passwordHash: withSecrets ? admin.passwordHash : undefined,
    },
    networkConfig: networkConfig?.size
      ? view(networkConfig, secret(parts.networkConfig))
      : undefined,
    platform: platform && Object.fromEntries(files),
    userData: userData && view(userData, secret(parts.userData)),
    status: statusOf(instance),
    createdAt,
    updatedAt,
    createdBy,
    updatedBy,
    warnings: warningsOf(instance, userData?.start ?? ""),
  };
}

export function summarize(instance: Instance): InstanceSummary {
  const { id, record, seed, updatedAt } = instance;
  const { delivery, selector, hostname } = record;
  const { hostKeys: _, ...status } = statusOf(instance);
  return { id, ...status, delivery, selector, revision: seed.revision, hostname, updatedAt };
}

function statusOf(instance: Instance): InstanceView["status"] {
  const { report, record, isSeedClosed } = instance;
  return {
    state: stateOf(instance),
    reportedAt: report?.at,
    revision: report?.revision,
    failures: report?.content.failures ?? [],
    hostKeys: report?.content.hostKeys ?? [],
    seed: record.delivery === "seed-url" ? (isSeedClosed ? "closed" : "open") : undefined,
  };
}
