import type { Hono } from "hono";
import { auth as basicCredentials } from "hono/utils/basic-auth";
import * as z from "zod/mini";
import { authorize, bearerToken } from "../../shared/access/api-tokens.ts";
import { BootsealError, quoted } from "../../shared/errors.ts";
import { INSTANCE_ID } from "../../shared/instance-id.ts";
import { limits } from "../../shared/limits.ts";
import { cloudInitRenderer } from "../../shared/provisioners/cloud-init/renderer.ts";
import { fold } from "../../shared/selector/aliases.ts";
import { LABEL_PREFIX, parseSelector, toQuery } from "../../shared/selector/selector.ts";
import type { RouteEnv, Services } from "../broker/context.ts";
import { type DocumentKind, plainDocument } from "../broker/documents.ts";
import { readJson } from "./body.ts";
import { searchOf } from "./image-query.ts";
import { documentReply } from "./reply.ts";

const PATH = "/openstack/vendor-data";
// By default Nova hangs up after 5 s. Answering 503 before then has both sides log a failure.
// Otherwise our log would show a success that Nova never saw.
const ANSWER_WITHIN_MS = 4000;

// Nova itself chooses these fields. Parsing drops those that the tenant chooses: the user-data, the
// metadata and the hostname.
const novaRequest = z.object({
  "image-id": z.nullable(z.string()),
  "instance-id": z.optional(z.string().check(z.regex(INSTANCE_ID))),
});

const vendorData = plainDocument(cloudInitRenderer);
// Nova nests the reply under the target's name, where cloud-init takes a string but not an object.
const NOVA: DocumentKind = {
  name: "nova",
  form: "quoted",
  // Nova has shown a token, so it gets the private layers too.
  shows: ({ files }) => files.some(cloudInitRenderer.owns),
  outline: async (...from) => JSON.stringify(await vendorData.outline(...from)),
};

/** A target for Nova's DynamicJSON vendordata. */
export function addNovaRoute(
  app: Hono<RouteEnv>,
  { settings, channels, renderDocument }: Services,
): void {
  app.post(PATH, async ({ req, env }) => {
    const { log } = env;
    log.route = PATH;
    // The token is checked first, so that the body of an unknown caller is never read.
    log.caller = (await authorize(settings.apiTokens, tokenOf(req.raw), ["nova"], log.time)).name;
    const parameters = parametersOf(req.url);
    const body = await readJson(req.raw, limits.novaBodyBytes, novaRequest);
    log.instance = body["instance-id"];

    const revision = await channels.resolve(
      parseSelector(parameters).channel,
      log.time + ANSWER_WITHIN_MS,
    );
    log.revision = revision.id;
    const imageId = body["image-id"] ?? "";
    const image = revision.images.get(fold(imageId));
    if (!image) {
      log.outcome = "unknown-image";
      log.cause = imageId
        ? `no image in images.yaml has the id ${quoted(imageId)}`
        : "Nova sent no image id, as for a server that boots from a volume";
    }
    const query = [...Object.entries(toQuery(image ?? {})), ...parameters];
    log.selector = Object.fromEntries(query);
    const selector = parseSelector(query, settings.defaultLabels);
    const document = await renderDocument(NOVA, revision, selector);
    return documentReply(document, "application/json", env);
  });
}

/**
 * A request with no token is refused. If it got the public layers, servers would boot without the
 * private ones and no one would notice.
 */
function tokenOf(request: Request): string {
  const token =
    basicCredentials(request)?.password ?? bearerToken(request.headers.get("authorization") ?? "");
  if (token) return token;
  throw new BootsealError(
    "unauthenticated",
    "send an API token with the nova scope as the password of auth_type = http_basic in [vendordata_dynamic_auth]",
  );
}

function parametersOf(url: string): [string, string][] {
  const parameters = [...new URLSearchParams(searchOf(url))];
  const other = parameters.find(([name]) => name !== "channel" && !name.startsWith(LABEL_PREFIX));
  if (!other) return parameters;
  throw new BootsealError(
    "invalid-selector",
    `this route takes channel and label.NAME, not ${quoted(other[0])}; images.yaml gives the rest`,
  );
}
