import { LRUCache } from "lru-cache";
import { measured, type Pieces } from "../../shared/pieces.ts";
import {
  bytesHeldBy,
  type Form,
  type Outliner,
  type OutliningRenderer,
  Passages,
} from "../../shared/provisioners/passages.ts";
import { remembered } from "../../shared/remembered.ts";

const KEPT_BYTES = 16 * 1024 * 1024;
// This leaves the outlines some room, however many revisions have added passages.
const PASSAGE_BYTES = 14 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 160;

export type OutlinerOf = (renderer: OutliningRenderer) => Outliner;

interface Entry {
  outline: string;
  /** The length of its document. */
  length: number;
  /** How many bytes had been filled after its last use, and after the use before that. */
  usedAt: number;
  usedBefore: number;
}

/** A document that has been filled in from its outline. */
interface Filled {
  document: Pieces;
  /** How many bytes of documents were filled since this one's last use but one. */
  bytesSince: number;
}

/** Documents' outlines, and the passages that they refer to. The oldest outlines make room. */
export class Outlines {
  readonly #passages = new Passages();
  readonly #outliners = new Map<OutliningRenderer, Outliner>();
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: KEPT_BYTES,
    sizeCalculation: ({ outline }, key) =>
      bytesHeldBy(key) + bytesHeldBy(outline) + ENTRY_OVERHEAD_BYTES,
  });
  #filledBytes = 0;

  /** Any outline may refer to any passage, so passages can only be dropped with the whole of this. */
  get isFull(): boolean {
    return this.#passages.size > PASSAGE_BYTES;
  }

  /** Returns the document under `key`. It calls `make` only if it has no outline for that. */
  async render(
    key: string,
    form: Form,
    make: (outlinerOf: OutlinerOf) => string | Promise<string>,
  ): Promise<Filled> {
    const known = this.#entries.peek(key);
    const outline = known?.outline ?? (await make(this.#outlinerOf));
    const pieces = this.#passages.fill(outline, form);
    const entry = known ?? this.#keep(key, outline, measured(pieces).length);
    const bytesSince = this.#filledBytes - entry.usedBefore;
    this.#filledBytes += entry.length;
    entry.usedBefore = entry.usedAt;
    entry.usedAt = this.#filledBytes;
    return { document: { pieces, length: entry.length }, bytesSince };
  }

  readonly #outlinerOf: OutlinerOf = (renderer) =>
    remembered(this.#outliners, renderer, () => renderer.outliner(this.#passages));

  #keep(key: string, outline: string, length: number): Entry {
    const entry = { outline, length, usedAt: 0, usedBefore: 0 };
    const entries = this.#entries.set(key, entry);
    while (entries.size > 1 && entries.calculatedSize + this.#passages.size > KEPT_BYTES)
      entries.pop();
    return entry;
  }
}
