import type { Hono } from "hono";
import { RENDERERS } from "../../shared/provisioners/renderers.ts";
import { IMAGE_TYPE } from "../../shared/signing/claims.ts";
import { type Answer, Answers } from "../broker/answers.ts";
import type { LogLine, RouteEnv, Services } from "../broker/context.ts";
import { CLAIMS, type DocumentKind, plainDocument } from "../broker/documents.ts";
import { parseImageQuery, searchOf, splitOffNonce } from "./image-query.ts";
import { JOSE, reply } from "./reply.ts";
import { signClaims } from "./sign.ts";

// A signed reply is valid for an hour, so a reused one still has 59 minutes left.
const REUSE_MS = 60_000;

/** Turns an answer into a route's reply. `key` is the URL under which the answer is remembered. */
type Finish = (
  answer: Answer,
  key: string,
  nonce: string | undefined,
  now: number,
) => Response | Promise<Response>;

export function addImageRoutes(app: Hono<RouteEnv>, services: Services): void {
  const { channels, settings, renderDocument } = services;
  const answers = new Answers(channels);

  function add(path: string, kind: DocumentKind, finish: Finish): void {
    const takesNonce = kind === CLAIMS;
    async function answerAfresh(url: string, key: string, log: LogLine): Promise<Response> {
      const { selector, sent, nonce } = parseImageQuery(
        searchOf(url),
        settings.defaultLabels,
        takesNonce,
      );
      log.selector = sent;
      const { channel } = selector;
      const { id, select } = channels.peek(channel, log.time) ?? (await channels.resolve(channel));
      log.revision = id;
      const layers = select(selector).filter((layer) => !layer.private);
      const answer = {
        document: await renderDocument(kind, id, layers),
        sent,
        channel,
        revision: id,
      };
      // If splitOffNonce missed the nonce, it is still in the key. A later request with that key
      // would count as having no nonce, so such an answer is not remembered.
      if (!nonce || key !== url) answers.set(key, answer);
      return finish(answer, key, nonce, log.time);
    }

    app.get(path, ({ req: { url }, env: { log } }) => {
      log.route = path;
      const [key, nonce] = takesNonce ? splitOffNonce(url) : [url];
      const answer = answers.get(key, log.time);
      if (!answer) return answerAfresh(url, key, log);
      log.selector = answer.sent;
      log.revision = answer.revision;
      return finish(answer, key, nonce, log.time);
    });
  }

  const sign: Finish = async (answer, key, nonce, now) => {
    const jws = await signClaims(
      services,
      IMAGE_TYPE,
      { nonce, selector: answer.sent },
      answer.document.body,
    );
    if (nonce) return reply(jws, JOSE);
    const until = Math.min(now + REUSE_MS, settings.signer.keyset.exp * 1000);
    const signed = { body: jws, until };
    answers.set(key, { ...answer, signed });
    return reply(signed.body, JOSE);
  };

  for (const renderer of RENDERERS) {
    add(`/${renderer.document}`, plainDocument(renderer), ({ document }) =>
      reply(document.body, renderer.contentType),
    );
  }
  add("/image-data", CLAIMS, (answer, key, nonce, now) =>
    !nonce && answer.signed && now < answer.signed.until
      ? reply(answer.signed.body, JOSE)
      : sign(answer, key, nonce, now),
  );
}
