import { LRUCache } from "lru-cache";
import type { Bytes } from "../../shared/bytes.ts";
import { isWhole } from "../../shared/pieces.ts";
import type { Query } from "../../shared/selector/selector.ts";
import type { Document } from "./documents.ts";
import type { LiveChannels } from "./live-channels.ts";

const CACHED_BYTES = 8 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 1024;

/** What an image route's URL, without its nonce, comes to in one revision. */
export interface Answer {
  document: Document;
  /** The selector as the request spelled it. */
  sent: Query;
  channel: string;
  revision: string;
  /** The signed reply for requests with no nonce, and the time until which it may be reused. */
  signed?: { body: Bytes; until: number };
}

/** Remembers answers by URL, so that a repeated request needs no parsing and no selecting. */
export class Answers {
  readonly #channels: LiveChannels;
  readonly #cache = new LRUCache<string, Answer>({
    maxSize: CACHED_BYTES,
    sizeCalculation: ({ document, signed }, url) =>
      document.length + (signed?.body.length ?? 0) + 4 * url.length + ENTRY_OVERHEAD_BYTES,
  });

  constructor(channels: LiveChannels) {
    this.#channels = channels;
  }

  /** Returns an answer only while its channel is known to point at its revision. */
  get(url: string, now: number): Answer | undefined {
    const answer = this.#cache.get(url);
    const isCurrent = answer && this.#channels.peek(answer.channel, now)?.id === answer.revision;
    return isCurrent ? answer : undefined;
  }

  set(url: string, answer: Answer): void {
    // This keeps a copy. If it kept the caller's object, V8 would learn that the objects from that
    // line live long. It would then make every request's answer in the old generation, which only a
    // full garbage collection frees.
    if (isWhole(answer.document)) this.#cache.set(url, { ...answer });
  }
}
