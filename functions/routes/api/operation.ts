import type { Hono } from "hono";
import * as z from "zod";
import {
  type ApiToken,
  authorize,
  bearerToken,
  requireChannel,
  requireScope,
  type Scope,
} from "../../../shared/access/api-tokens.ts";
import type { Bytes } from "../../../shared/bytes.ts";
import { limits } from "../../../shared/limits.ts";
import { parseData } from "../../../shared/parse.ts";
import type { LogLine, RouteEnv, Services } from "../../broker/context.ts";
import { readBody, readJson } from "../body.ts";
import { CACHE_CONTROL } from "../reply.ts";
import { ENDPOINTS, type OperationId } from "./endpoints.ts";

/**
 * One call of the management API. The same schemas check requests, type the handler and the client,
 * and make the OpenAPI. `Body` is what the handler is given, and `Sent` is what the caller sends.
 */
export interface Operation<
  Id extends OperationId = OperationId,
  Params = unknown,
  Query = unknown,
  Body = unknown,
  Reply = unknown,
  Sent = unknown,
> {
  id: Id;
  summary: string;
  /** The token needs any one of these. */
  scopes: Scope[];
  /** The token also needs every one of these. */
  furtherScopes?: Scope[];
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  /** Takes If-Match and If-None-Match. */
  conditional?: true;
  body?: { limit?: number } & (
    | { schema: z.ZodType<Body, Sent>; parse?: never }
    // For a body that needs more checks than a schema can make. The schema then only describes it.
    | { schema: z.ZodType<unknown, Sent>; parse(json: unknown): Promise<Body> }
  );
  /** What each status of success means. */
  statuses: Record<number, string>;
  reply?: z.ZodType<Reply>;
  handle(call: Call<Params, Query, Body>, services: Services): Promise<Outcome<NoInfer<Reply>>>;
}

export interface Call<Params, Query, Body> {
  params: Params;
  query: Query;
  body: Body;
  token: ApiToken;
  request: Request;
  log: LogLine;
}

export interface Outcome<Reply> {
  status?: number;
  body?: Reply;
  etag?: string;
}

export function operation<
  Id extends OperationId,
  Params,
  Query,
  Body,
  Reply = undefined,
  Sent = undefined,
>(
  definition: Operation<Id, Params, Query, Body, Reply, Sent>,
): Operation<Id, Params, Query, Body, Reply, Sent> {
  return definition;
}

export function addOperation(app: Hono<RouteEnv>, services: Services, op: Operation): void {
  const [method, path] = ENDPOINTS[op.id];
  app.on(method, path.replace(/\{(\w+)\}/g, ":$1"), async ({ req, env: { log } }) => {
    log.route = path;
    // The token is checked first, so that the body of an unknown caller is never read.
    const shown = bearerToken(req.header("authorization"));
    const token = await authorize(services.settings.apiTokens, shown, op.scopes, services.now());
    log.caller = token.name;
    for (const scope of op.furtherScopes ?? []) requireScope(token, [scope]);

    const params = parseData(op.params ?? z.unknown(), req.param(), "invalid-request", "the path");
    if (canMoveChannels(op)) requireChannel(token, (params as { channel?: string }).channel);
    const query = parseData(
      op.query ?? z.strictObject({}),
      req.query(),
      "invalid-request",
      "the query",
    );
    const body = op.body && (await receive(req.raw, op.body));
    const outcome = await op.handle(
      { params, query, body, token, request: req.raw, log },
      services,
    );

    const headers = {
      "cache-control": CACHE_CONTROL,
      ...(outcome.etag && { etag: `"${outcome.etag}"` }),
    };
    const init = { status: outcome.status ?? 200, headers };
    if (outcome.body === undefined) return new Response(null, init);
    if (op.reply !== bytesSchema) return Response.json(outcome.body, init);
    return new Response(outcome.body as Bytes, {
      ...init,
      headers: { ...headers, "content-type": BYTES },
    });
  });
}

/**
 * Every write that takes the publish scope counts, so that a new call is closed to a token with
 * named channels unless its path names one of them. Storing a revision changes nothing that is served.
 */
export function canMoveChannels({ id, scopes, furtherScopes = [] }: Operation): boolean {
  return (
    ENDPOINTS[id][0] !== "GET" &&
    id !== "createRevision" &&
    [...scopes, ...furtherScopes].includes("publish")
  );
}

async function receive(request: Request, body: NonNullable<Operation["body"]>): Promise<unknown> {
  const { schema, limit = limits.guestBodyBytes } = body;
  if (schema === bytesSchema) return readBody(request, limit);
  return body.parse
    ? body.parse(await readJson(request, limit, z.unknown()))
    : readJson(request, limit, schema);
}

/** Stands in for the schema of a body or a reply that is not JSON. */
export const bytesSchema = z.custom<Bytes>();
export const BYTES = "application/octet-stream";
