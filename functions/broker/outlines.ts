import type { Bytes } from "../../shared/bytes.ts";
import {
  bytesHeldBy,
  type Form,
  type Outliner,
  type OutliningRenderer,
  Passages,
} from "../../shared/provisioners/passages.ts";
import { remembered } from "../../shared/remembered.ts";

const ENTRY_OVERHEAD_BYTES = 128;

export type OutlinerOf = (renderer: OutliningRenderer) => Outliner;

/** A document that has been put together from its outline. */
interface Filled {
  body: Bytes;
  /** How many bytes of other documents were put together since this one last was. */
  bytesSince: number;
}

/** Documents' outlines, and the passages that they refer to. Nothing is ever removed. */
export class Outlines {
  readonly #passages = new Passages();
  readonly #outliners = new Map<OutliningRenderer, Outliner>();
  readonly #outlines = new Map<string, { outline: string; filledAt: number }>();
  #outlineBytes = 0;
  #filledBytes = 0;

  /** About how many bytes this holds. */
  get size(): number {
    return this.#outlineBytes + this.#passages.size;
  }

  /** Returns the document under `key`. It calls `make` only if it has no outline for that. */
  async render(
    key: string,
    form: Form,
    make: (outlinerOf: OutlinerOf) => string | Promise<string>,
  ): Promise<Filled> {
    let entry = this.#outlines.get(key);
    if (!entry) {
      const outline = await make((it) =>
        remembered(this.#outliners, it, () => it.outliner(this.#passages)),
      );
      entry = { outline, filledAt: 0 };
      this.#outlines.set(key, entry);
      this.#outlineBytes += bytesHeldBy(key) + bytesHeldBy(outline) + ENTRY_OVERHEAD_BYTES;
    }
    const body = this.#passages.fill(entry.outline, form);
    const bytesSince = this.#filledBytes - entry.filledAt;
    this.#filledBytes += body.length;
    entry.filledAt = this.#filledBytes;
    return { body, bytesSince };
  }
}
