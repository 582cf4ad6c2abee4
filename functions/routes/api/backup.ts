import * as z from "zod";
import type { Bytes } from "../../../shared/bytes.ts";
import { BootsealError } from "../../../shared/errors.ts";
import { PART_NAMES } from "../../../shared/instances/parts.ts";
import { findInstance, withParts } from "../../../shared/instances/storage/read.ts";
import { limits } from "../../../shared/limits.ts";
import { withChecksum } from "../../../shared/store/checksummed.ts";
import { wasPruned } from "../../../shared/store/holds.ts";
import { KINDS, keyOf, LAYOUT, type ObjectName } from "../../../shared/store/layout.ts";
import type { ObjectStore } from "../../../shared/store/object-store.ts";
import { outlastingRaces } from "../../../shared/store/races.ts";
import type { LogLine } from "../../broker/context.ts";
import { restoreObject } from "../../broker/restore.ts";
import { listing } from "./listing.ts";
import { named } from "./names.ts";
import { bytesSchema, operation } from "./operation.ts";

const kindParams = z.object({ kind: z.enum(KINDS) });
const params = kindParams
  .extend({ name: z.string() })
  .refine(({ kind, name }) => LAYOUT[kind].name.test(name), {
    path: ["name"],
    error: "is not a name of this kind",
  });
const outcomeReply = named(
  "ImportResult",
  z.object({ outcome: z.enum(["created", "unchanged", "replaced"]) }),
);

const importQuery = z.strictObject({
  export: z
    .string()
    .max(64)
    .default("")
    .describe(
      "Names the export, such as by its checksum. Only the one that began to fill an empty broker may go on filling it.",
    ),
  replace: z
    .stringbool()
    .default(false)
    .describe("Overwrite a revision or a base that is damaged."),
  revive: z
    .stringbool()
    .default(false)
    .describe("Store it even if that undoes a change or a delete."),
});

const listObjects = listing("names", "ObjectPage", {
  id: "listObjects",
  summary: "List the stored objects of one kind, for an export.",
  scopes: ["secrets"],
  params: kindParams,
});

const exportObject = operation({
  id: "exportObject",
  summary: "Read an object for an export, with any user-data and private layers.",
  scopes: ["secrets"],
  params,
  statuses: {
    200: "The object as it is stored, with its checksum",
    204: "There is no such object",
  },
  reply: bytesSchema,
  async handle({ params, log, request }, { store }) {
    note(log, params);
    refuseOldCommand(request);
    const body = await outlastingRaces(() => readWhole(store, params));
    if (!body && params.kind === "revisions" && (await wasPruned(store, params.name)))
      throw new BootsealError("pruned", `revision ${params.name} was pruned`);
    return body ? { body } : { status: 204 };
  },
});

const importObject = operation({
  id: "importObject",
  summary:
    "Store an exported object. Fails with 409 if that could undo a change or a delete, unless revive is set.",
  // An import can change whatever any other call can, so it needs all of their scopes.
  scopes: ["secrets"],
  furtherScopes: ["publish", "instances"],
  params,
  query: importQuery,
  body: { schema: bytesSchema, limit: limits.replyBytes },
  statuses: { 200: "It was there already, or was replaced", 201: "Created" },
  reply: outcomeReply,
  async handle({ params, query, body, log }, services) {
    note(log, params);
    const outcome = await restoreObject(services, params, body, query);
    return { status: outcome === "created" ? 201 : 200, body: { outcome } };
  },
});

/**
 * The export command of 0.1.0 would take every object for a damaged one, and so replace a backup
 * with an empty file. Later commands say which format they read.
 */
function refuseOldCommand({ headers }: Request): void {
  if (headers.get("user-agent")?.startsWith("bootseal/") && !headers.has("bootseal-format"))
    throw new BootsealError("invalid-request", "this broker's data needs a newer bootseal command");
}

/** Reads an object as it is stored, but an instance with its parts inside it. */
async function readWhole(store: ObjectStore, object: ObjectName): Promise<Bytes | undefined> {
  if (object.kind !== "instances") return (await store.get(keyOf(object)))?.body;
  const stored = await findInstance(store, object.name);
  if (!stored) return undefined;
  const whole = await withParts(store, stored.value, PART_NAMES);
  return (await withChecksum(whole, () => keyOf(object))).body;
}

function note(log: LogLine, { kind, name }: ObjectName): void {
  if (kind === "instances") log.instance = name;
  if (kind === "revisions") log.revision = name;
}

export const objectOperations = [listObjects, exportObject, importObject];
