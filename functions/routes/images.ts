import type { Hono } from "hono";
import { asBytes } from "../../shared/bytes.ts";
import { isWhole } from "../../shared/pieces.ts";
import { RENDERERS } from "../../shared/provisioners/renderers.ts";
import { IMAGE_TYPE } from "../../shared/signing/claims.ts";
import { type Answer, Answers } from "../broker/answers.ts";
import type { RequestFacts, RouteEnv, Services } from "../broker/context.ts";
import { CLAIMS, type DocumentKind, plainDocument } from "../broker/documents.ts";
import { parseImageQuery, searchOf, splitOffNonce } from "./image-query.ts";
import { documentReply, JOSE, reply } from "./reply.ts";
import { signClaims } from "./sign.ts";

// A signed reply is valid for an hour, so a reused one still has 59 minutes left.
const REUSE_MS = 60_000;

/** Turns an answer into a route's reply. `key` is the URL under which the answer is remembered. */
type Finish = (
  answer: Answer,
  key: string,
  nonce: string | undefined,
  facts: RequestFacts,
) => Response | Promise<Response>;

export function addImageRoutes(app: Hono<RouteEnv>, services: Services): void {
  const { channels, settings, renderDocument } = services;
  const answers = new Answers(channels);

  function add(path: string, kind: DocumentKind, finish: Finish): void {
    const takesNonce = kind === CLAIMS;
    async function answerAfresh(url: string, key: string, facts: RequestFacts): Promise<Response> {
      const { log } = facts;
      const { selector, sent, nonce } = parseImageQuery(
        searchOf(url),
        settings.defaultLabels,
        takesNonce,
      );
      log.selector = sent;
      const { channel } = selector;
      const revision = channels.peek(channel, log.time) ?? (await channels.resolve(channel));
      log.revision = revision.id;
      const document = await renderDocument(kind, revision, selector);
      const answer = { document, sent, channel, revision: revision.id };
      // If splitOffNonce missed the nonce, it is still in the key. A later request with that key
      // would count as having no nonce, so such an answer is not remembered.
      if (!nonce || key !== url) answers.set(key, answer);
      return finish(answer, key, nonce, facts);
    }

    app.get(path, ({ req: { url }, env: facts }) => {
      const { log } = facts;
      log.route = path;
      const [key, nonce] = takesNonce ? splitOffNonce(url) : [url];
      const answer = answers.get(key, log.time);
      if (!answer) return answerAfresh(url, key, facts);
      log.selector = answer.sent;
      log.revision = answer.revision;
      return finish(answer, key, nonce, facts);
    });
  }

  const sign: Finish = async (answer, key, nonce, { log }) => {
    const jws = await signClaims(
      services,
      IMAGE_TYPE,
      { nonce, selector: answer.sent },
      answer.document,
    );
    if (nonce || !isWhole(answer.document)) return reply(jws, JOSE);
    const until = Math.min(log.time + REUSE_MS, settings.signer.keyset.exp * 1000);
    const signed = { body: asBytes(jws), until };
    answers.set(key, { ...answer, signed });
    return reply(signed.body, JOSE);
  };

  for (const renderer of RENDERERS) {
    add(`/${renderer.document}`, plainDocument(renderer), ({ document }, _key, _nonce, facts) =>
      documentReply(document, renderer.contentType, facts),
    );
  }
  add("/image-data", CLAIMS, (answer, key, nonce, facts) =>
    !nonce && answer.signed && facts.log.time < answer.signed.until
      ? reply(answer.signed.body, JOSE)
      : sign(answer, key, nonce, facts),
  );
}
