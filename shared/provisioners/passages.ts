import { type Bytes, toBytes, toHex } from "../bytes.ts";
import type { Layer, LayerFile } from "../catalog/catalog.ts";
import { isAscii, type Piece } from "../pieces.ts";
import { remembered } from "../remembered.ts";
import type { PlatformData, Renderer } from "./provisioner.ts";

/** Text below this length costs less to render again than to keep. */
export const LONG = 256;

const OVERHEAD_BYTES = 512;
const INDEX_DIGITS = 6;

/** Renders outlines. An outline is a document with a short mark in place of each long passage. */
export interface Outliner {
  /** Outlines what `renderLayers` returns. */
  data(layers: Layer[]): Partial<PlatformData>;
  /** Outlines what `toDocument` returns for that. */
  document(layers: Layer[]): string | Promise<string>;
}

export interface OutliningRenderer extends Renderer {
  outliner(passages: Passages): Outliner;
}

/** How an outline holds its passages: as they are, or inside a JSON string. */
export type Form = "plain" | "quoted";

interface Passage extends Partial<Record<Form, Bytes>> {
  text: string;
}

/**
 * The long texts that many documents have in common, such as a layer's script or the step handler.
 * Each is escaped and encoded once, so that a new set of layers costs only its outline.
 */
export class Passages {
  /** About how many bytes this holds. It only grows. */
  size = 0;
  // Every mark is this prefix and a passage's index. No reply ever holds the prefix, since `fill`
  // replaces every mark, so no author can learn it and write text that passes for a mark.
  readonly #prefix = `@${toHex(crypto.getRandomValues(new Uint8Array(12)))}`;
  readonly #passages: Passage[] = [];
  readonly #marks = new Map<string, string>();

  /** Returns the mark for a text. Equal texts get the same one, and no format needs to escape it. */
  mark(text: string): string {
    return remembered(this.#marks, text, () => {
      this.size += bytesHeldBy(text) + OVERHEAD_BYTES;
      const index = this.#passages.push({ text }) - 1;
      return this.#prefix + String(index).padStart(INDEX_DIGITS, "0");
    });
  }

  /**
   * Makes a function that copies layers, with the content of each long file replaced by what
   * `abridge` returns for it. A layer is abridged only the first time that it is seen.
   */
  abridger(abridge: (file: LayerFile, layer: Layer) => string): (layers: Layer[]) => Layer[] {
    const known = new WeakMap<Layer, Layer>();
    const isLong = ({ content }: LayerFile): boolean => content.length >= LONG;
    const make = (layer: Layer): Layer => {
      const files = layer.files.map((file) => {
        const content = isLong(file) ? abridge(file, layer) : file.content;
        this.size += OVERHEAD_BYTES + (content === file.content ? 0 : bytesHeldBy(content));
        return { ...file, content };
      });
      const abridged = { ...layer, files };
      known.set(layer, abridged);
      return abridged;
    };
    return (layers) =>
      layers.map((layer) => (layer.files.some(isLong) ? (known.get(layer) ?? make(layer)) : layer));
  }

  /** Turns an outline into its document: its own text, with a passage in place of each mark. */
  fill(outline: string, form: Form): Piece[] {
    const [first = "", ...rest] = outline.split(this.#prefix);
    const pieces: Piece[] = [first];
    for (const it of rest)
      pieces.push(this.#encoded(Number(it.slice(0, INDEX_DIGITS)), form), it.slice(INDEX_DIGITS));
    return pieces;
  }

  #encoded(index: number, form: Form): Bytes {
    const passage = this.#passages[index] as Passage;
    if (passage[form]) return passage[form];
    const { text } = passage;
    const bytes = toBytes(form === "plain" ? text : JSON.stringify(text).slice(1, -1));
    this.size += bytes.length;
    passage[form] = bytes;
    return bytes;
  }
}

/** About how much memory a string takes. */
export function bytesHeldBy(text: string): number {
  return (isAscii(text) ? 1 : 2) * text.length;
}
