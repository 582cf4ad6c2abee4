import * as z from "zod";
import { requireScope } from "../../../shared/access/api-tokens.ts";
import { BootsealError } from "../../../shared/errors.ts";
import { INSTANCE_ID } from "../../../shared/instance-id.ts";
import { type CompiledRecord, compileRecord } from "../../../shared/instances/compile.ts";
import { patchRecord } from "../../../shared/instances/patch.ts";
import { instanceRecordSchema } from "../../../shared/instances/record.ts";
import {
  findInstance,
  findPrevious,
  readSeed,
  requireInstance,
  withParts,
} from "../../../shared/instances/storage/read.ts";
import { deleteInstance, saveInstance } from "../../../shared/instances/storage/write.ts";
import { withNewToken } from "../../../shared/instances/token.ts";
import {
  type InstanceView,
  instanceViewSchema,
  viewInstance,
} from "../../../shared/instances/view.ts";
import { isObject } from "../../../shared/is-object.ts";
import { limits } from "../../../shared/limits.ts";
import { instanceClaimsSchema } from "../../../shared/signing/claims.ts";
import { outlastingRaces, retryingRaces } from "../../../shared/store/races.ts";
import type { Services } from "../../broker/context.ts";
import { changedBy, register, type Saved } from "../../broker/register.ts";
import type { OperationId } from "./endpoints.ts";
import { named } from "./names.ts";
import { type Call, type Operation, type Outcome, operation } from "./operation.ts";
import { checkPreconditions } from "./preconditions.ts";
import { secretsQuery } from "./revisions.ts";

type InstanceCall<Body> = Call<{ id: string }, unknown, Body>;
type RecordOperation<Id extends OperationId> = Operation<
  Id,
  { id: string },
  unknown,
  CompiledRecord,
  InstanceView,
  z.input<typeof instanceRecordSchema>
>;

const params = z.object({
  id: z
    .string()
    .regex(
      INSTANCE_ID,
      "must be up to 128 letters, digits, . _ and -, with a letter or digit at each end",
    ),
});
const seedSchema = named(
  "Seed",
  z.object(instanceClaimsSchema.shape).omit({
    iss: true,
    exp: true,
    nonce: true,
    sub: true,
    credential: true,
    recipient: true,
    "user-data": true,
    "report-token": true,
    access: true,
  }),
);

const changing = {
  scopes: ["instances" as const],
  params,
  conditional: true as const,
  reply: instanceViewSchema,
};
const recordBody = {
  schema: instanceRecordSchema,
  limit: limits.instanceBodyBytes,
  parse: compileRecord,
};
const patchBody = {
  schema: named(
    "InstancePatch",
    z
      .custom<Record<string, unknown>>(isObject, "must be a JSON object")
      .describe("An RFC 7396 merge patch of the record."),
  ),
  limit: limits.instanceBodyBytes,
};

const putInstance: RecordOperation<"putInstance"> = {
  ...changing,
  id: "putInstance",
  summary: "Create or replace an instance's whole record.",
  body: recordBody,
  statuses: { 200: "Replaced; the token is unchanged", 201: "Created, with its token" },
  handle: (call, services) => saveRecord(call, services, "update"),
};

const replaceInstance: RecordOperation<"replaceInstance"> = {
  ...changing,
  id: "replaceInstance",
  summary: "Put a new instance in place of any other of this id, in one write, with a new token.",
  body: recordBody,
  statuses: { 200: "Replaced, with its new token", 201: "Created, with its token" },
  handle: (call, services) => saveRecord(call, services, "replace"),
};

const updateInstance = operation({
  ...changing,
  id: "updateInstance",
  summary: "Change what a patch names. The rest of the record, the token and the status stay.",
  body: patchBody,
  statuses: { 200: "The instance" },
  handle: (call, services) => savePatch(call, services, "update"),
});

const rebuildInstance = operation({
  ...changing,
  id: "rebuildInstance",
  summary:
    "Prepare for a fresh disk: apply any patch, take the channel's revision, make a new token, and forget the report.",
  body: patchBody,
  statuses: { 200: "The instance, with its new token" },
  handle: (call, services) => savePatch(call, services, "rebuild"),
});

const replaceToken = operation({
  ...changing,
  id: "replaceInstanceToken",
  summary: "Replace an instance's token. The old one stops working at once.",
  statuses: { 200: "The instance, with its new token" },
  handle: (call, services) =>
    retryingRaces(async () => {
      const previous = await requireInstance(services.store, call.params.id);
      checkPreconditions(call.request, previous);
      if (!previous.value.tokenHash)
        throw new BootsealError("delivery-fixed", "an attested instance has no token");
      const change = changedBy(call.token.name, services.now());
      const saved = await withNewToken({ ...previous.value, ...change });
      await saveInstance(services, saved.instance, previous);
      return describe(call, services, saved);
    }),
});

const getInstance = operation({
  id: "getInstance",
  summary:
    "Read a record and its status. User-data, network-config and platform files show a size and a digest, unless secrets is set.",
  scopes: ["read", "instances", "secrets"],
  params,
  query: secretsQuery,
  statuses: { 200: "The instance" },
  reply: instanceViewSchema,
  handle: ({ params: { id }, query: { secrets }, token, log }, { store }) =>
    outlastingRaces(async () => {
      if (secrets) requireScope(token, ["secrets"]);
      const { value } = await requireInstance(store, id);
      log.instance = id;
      const shown = await withParts(
        store,
        value,
        secrets ? ["userData", "networkConfig", "platform"] : [],
      );
      return { body: await viewInstance(shown, secrets), etag: value.version };
    }),
});

const getSeed = operation({
  id: "getInstanceSeed",
  summary: "Read the platform's data for an instance, as rendered. It has no user-data.",
  scopes: ["secrets"],
  params,
  statuses: { 200: "The seed" },
  reply: seedSchema,
  handle: ({ params: { id }, log }, services) =>
    outlastingRaces(async () => {
      const { value } = await requireInstance(services.store, id);
      log.instance = id;
      return { body: await readSeed(services, value), etag: value.version };
    }),
});

const removeInstance = operation({
  id: "deleteInstance",
  summary: "Delete an instance, with its user-data and its token.",
  scopes: ["instances"],
  params,
  conditional: true,
  statuses: { 204: "Deleted" },
  handle: ({ params: { id }, request, log }, services) =>
    retryingRaces(async () => {
      await deleteInstance(services, id, (previous) => checkPreconditions(request, previous));
      log.instance = id;
      return { status: 204 };
    }),
});

function saveRecord(
  call: InstanceCall<CompiledRecord>,
  services: Services,
  kind: "update" | "replace",
): Promise<Outcome<InstanceView>> {
  const { body: compiled, request, token } = call;
  const { id } = call.params;
  return retryingRaces(async () => {
    // Only a replacement can do without what a damaged instance held.
    const previous = await (kind === "replace" ? findPrevious : findInstance)(services.store, id);
    checkPreconditions(request, previous);
    const saved = await register(services, { id, compiled, previous, kind, by: token.name });
    return { ...(await describe(call, services, saved)), status: previous ? 200 : 201 };
  });
}

function savePatch(
  call: InstanceCall<Record<string, unknown>>,
  services: Services,
  kind: "update" | "rebuild",
): Promise<Outcome<InstanceView>> {
  const { body: patch, request, token } = call;
  const { id } = call.params;
  return retryingRaces(async () => {
    const previous = await requireInstance(services.store, id);
    checkPreconditions(request, previous);
    const patched = await patchRecord(services.store, previous.value, patch);
    const saved = await register(services, { id, ...patched, previous, kind, by: token.name });
    return describe(call, services, saved);
  });
}

async function describe(
  { request, log }: InstanceCall<unknown>,
  { settings }: Services,
  { instance, token }: Saved,
): Promise<Outcome<InstanceView>> {
  log.instance = instance.id;
  log.revision = instance.seed.revision;
  const hasSeedUrl = token && instance.record.delivery === "seed-url";
  const seedUrl = hasSeedUrl
    ? `${settings.publicUrl ?? new URL(request.url).origin}/seed/${token}/`
    : undefined;
  const view = await viewInstance(instance, false);
  return { body: { ...view, token, seedUrl }, etag: instance.version };
}

export const instanceOperations = [
  putInstance,
  getInstance,
  updateInstance,
  removeInstance,
  rebuildInstance,
  replaceInstance,
  replaceToken,
  getSeed,
];
