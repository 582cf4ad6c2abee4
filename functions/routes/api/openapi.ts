import * as z from "zod";
import { version } from "../../../package.json";
import { ENDPOINTS } from "./endpoints.ts";
import { NAMES } from "./names.ts";
import { BYTES, bytesSchema, canMoveChannels, type Operation } from "./operation.ts";

type JsonSchema = z.core.JSONSchema.BaseSchema;

const SCHEMAS = "#/components/schemas/";
const PROBLEM = { $ref: "#/components/responses/problem" };
const TEXT = { type: "string" };
const ETAG = { description: "The version of the instance, for If-Match.", schema: TEXT };

export function describeApi(operations: Operation[]): object {
  const paths: Record<string, object> = {};
  for (const op of operations) {
    const [method, path] = ENDPOINTS[op.id];
    paths[path] = { ...paths[path], [method.toLowerCase()]: describeOperation(op) };
  }
  const problem = {
    description: "An RFC 9457 problem",
    content: { "application/problem+json": { schema: { $ref: `${SCHEMAS}Problem` } } },
  };
  return {
    openapi: "3.1.0",
    info: { title: "Bootseal management API", version },
    servers: [{ url: "/" }],
    paths,
    components: {
      schemas: namedSchemas(),
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: { problem },
    },
  };
}

function describeOperation(op: Operation): object {
  const conditions = op.conditional ? ["If-Match", "If-None-Match"] : [];
  const isTagged = ENDPOINTS[op.id][1].includes("{id}");
  const successes = Object.entries(op.statuses).map(([status, description]) => [
    status,
    op.reply && status !== "204"
      ? { description, headers: isTagged ? { ETag: ETAG } : undefined, content: content(op.reply) }
      : { description },
  ]);
  return {
    operationId: op.id,
    summary: op.summary,
    description: canMoveChannels(op)
      ? "A token that is limited to channels gets 403, unless the path's {channel} is one of them."
      : undefined,
    security: op.scopes.map((scope) => ({ token: [scope, ...(op.furtherScopes ?? [])] })),
    parameters: [
      ...parameters(op.params, "path"),
      ...parameters(op.query, "query"),
      ...conditions.map((name) => ({ name, in: "header", schema: TEXT })),
    ],
    requestBody: op.body && { required: true, content: content(op.body.schema) },
    responses: { ...Object.fromEntries(successes), default: PROBLEM },
  };
}

/** A parameter has the type that its text is parsed into, such as a boolean. */
function parameters(schema: z.core.$ZodType = z.object({}), place: string): object[] {
  const { required = [] } = z.toJSONSchema(schema, { io: "input" });
  const { properties = {} } = z.toJSONSchema(schema, { io: "output" });
  return Object.entries(properties).map(([name, it]) => ({
    name,
    in: place,
    required: required.includes(name),
    schema: it,
  }));
}

function content(schema: z.core.$ZodType): object {
  if (schema === bytesSchema) return { [BYTES]: { schema: { ...TEXT, format: "binary" } } };
  return { "application/json": { schema: { $ref: SCHEMAS + NAMES.get(schema)?.id } } };
}

/** Replies too are described as input, which leaves them open to fields of a later version. */
function namedSchemas(): Record<string, JsonSchema> {
  const { schemas } = z.toJSONSchema(NAMES, {
    io: "input",
    unrepresentable: "any",
    uri: (id) => SCHEMAS + id,
  });
  for (const schema of Object.values(schemas)) {
    delete schema.$schema;
    delete schema.$id;
  }
  const patch = { ...asPatch(schemas.InstanceRecord ?? {}, schemas), ...schemas.InstancePatch };
  return { ...schemas, InstancePatch: patch };
}

/** In a merge patch, every member of every object may be left out, or be null. */
function asPatch(schema: JsonSchema, schemas: Record<string, JsonSchema>): JsonSchema {
  const target = schemas[schema.$ref?.slice(SCHEMAS.length) ?? ""] ?? schema;
  if (target.type !== "object") return schema;
  const { required: _, properties = {}, additionalProperties: others, ...rest } = target;
  const member = (it: unknown): JsonSchema => ({
    anyOf: [asPatch(it as JsonSchema, schemas), { type: "null" }],
  });
  const members = Object.entries(properties).map(([name, it]) => [name, member(it)]);
  return others
    ? { ...rest, additionalProperties: member(others) }
    : { ...rest, properties: Object.fromEntries(members), additionalProperties: false };
}
