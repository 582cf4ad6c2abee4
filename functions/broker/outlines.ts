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

/** Documents' outlines, and the passages that they refer to. Nothing is ever removed. */
export class Outlines {
  readonly #passages = new Passages();
  readonly #outliners = new Map<OutliningRenderer, Outliner>();
  readonly #outlines = new Map<string, string>();
  #outlineBytes = 0;

  /** About how many bytes this holds. */
  get size(): number {
    return this.#outlineBytes + this.#passages.size;
  }

  /** Returns the document under `key`. It calls `make` only if it has no outline for that. */
  async render(
    key: string,
    form: Form,
    make: (outlinerOf: OutlinerOf) => string | Promise<string>,
  ): Promise<Bytes> {
    let outline = this.#outlines.get(key);
    if (!outline) {
      outline = await make((it) =>
        remembered(this.#outliners, it, () => it.outliner(this.#passages)),
      );
      this.#outlines.set(key, outline);
      this.#outlineBytes += bytesHeldBy(key) + bytesHeldBy(outline) + ENTRY_OVERHEAD_BYTES;
    }
    return this.#passages.fill(outline, form);
  }
}
