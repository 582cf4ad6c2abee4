import type { Hono } from "hono";
import { LRUCache } from "lru-cache";
import { type Bytes, toBytes } from "../../shared/bytes.ts";
import type { Query } from "../../shared/selector/selector.ts";
import { IMAGE_TYPE } from "../../shared/signing/claims.ts";
import type { LogLine, RouteEnv, Services } from "../broker/context.ts";
import type { PublicDocument } from "../broker/documents.ts";
import type { LoadedRevision } from "../broker/revisions.ts";
import { type ImageQuery, parseImageQuery, searchOf } from "./image-query.ts";
import { IGNITION, JOSE, reply, TEXT } from "./reply.ts";
import { signClaims } from "./sign.ts";

const CACHED_BYTES = 8 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 1024;
// A reused signature leaves its reply all but a minute of its hour.
const REUSE_MS = 60_000;

interface CachedReply {
  body: Bytes;
  sent: Query;
  channel: string;
  revision: string;
  until: number;
}

interface ImageRoute {
  path: string;
  contentType: string;
  signs?: true;
  render(revision: LoadedRevision, query: ImageQuery): Promise<Bytes | string>;
}

export function addImageRoutes(app: Hono<RouteEnv>, services: Services, document: PublicDocument): void {
  const replies = new LRUCache<string, CachedReply>({
    maxSize: CACHED_BYTES,
    sizeCalculation: ({ body }, key) => body.length + 4 * key.length + ENTRY_OVERHEAD_BYTES,
  });

  function add(route: ImageRoute): void {
    app.get(route.path, ({ req: { url }, env: { log } }) => {
      log.route = route.path;
      const cached = replies.get(url);
      if (
        !cached ||
        log.time >= cached.until ||
        services.channels.peek(cached.channel, log.time)?.id !== cached.revision
      ) {
        return answerAfresh(route, url, log);
      }
      log.selector = cached.sent;
      log.revision = cached.revision;
      return reply(cached.body, route.contentType);
    });
  }

  async function answerAfresh(route: ImageRoute, url: string, log: LogLine): Promise<Response> {
    const query = parseImageQuery(searchOf(url), services.settings.defaultLabels, route.signs === true);
    const { channel } = query.selector;
    log.selector = query.sent;
    const revision = services.channels.peek(channel, log.time) ?? (await services.channels.resolve(channel));
    log.revision = revision.id;
    const rendered = await route.render(revision, query);
    if (query.nonce) return reply(rendered, route.contentType);

    const body = typeof rendered === "string" ? toBytes(rendered) : rendered;
    const until = route.signs
      ? Math.min(log.time + REUSE_MS, services.settings.signer.keyset.exp * 1000)
      : Infinity;
    replies.set(url, { body, sent: query.sent, channel, revision: revision.id, until });
    return reply(body, route.contentType);
  }

  add({
    path: "/image-data",
    contentType: JOSE,
    signs: true,
    render: async (revision, { selector, sent, nonce }) =>
      signClaims(
        services,
        IMAGE_TYPE,
        { nonce, selector: sent },
        await document("claims", revision, selector),
      ),
  });
  add({
    path: "/vendor-data",
    contentType: TEXT,
    render: (revision, it) => document("vendor-data", revision, it.selector),
  });
  add({
    path: "/ignition",
    contentType: IGNITION,
    render: (revision, it) => document("ignition", revision, it.selector),
  });
}
