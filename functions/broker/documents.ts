import { LRUCache } from "lru-cache";
import type { Bytes } from "../../shared/bytes.ts";
import type { Layer } from "../../shared/catalog/catalog.ts";
import { layersAt } from "../../shared/catalog/select.ts";
import { type Pieces, toWhole } from "../../shared/pieces.ts";
import type { Form, OutliningRenderer } from "../../shared/provisioners/passages.ts";
import { RENDERERS } from "../../shared/provisioners/renderers.ts";
import { remembered } from "../../shared/remembered.ts";
import type { Selector } from "../../shared/selector/selector.ts";
import { type OutlinerOf, Outlines } from "./outlines.ts";
import type { LoadedRevision } from "./revisions.ts";

const DOCUMENT_BYTES = 8 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 512;

/** A kind of document that is rendered from a revision's layers alone. */
export interface DocumentKind {
  /** No two kinds may have one name, since their documents would be taken for each other. */
  name: string;
  form: Form;
  /** Whether a layer shows in the document. Sets that differ only in other layers share one. */
  shows(layer: Layer): boolean;
  /** Renders the document with a mark in place of each long passage. */
  outline(outlinerOf: OutlinerOf, layers: Layer[], revision: string): string | Promise<string>;
}

/** What a provisioner fetches from its own route, which anyone may call. */
export function plainDocument(renderer: OutliningRenderer): DocumentKind {
  return {
    name: renderer.document,
    form: "plain",
    shows: (layer) => !layer.private && layer.files.some(renderer.owns),
    outline: (outlinerOf, layers) => outlinerOf(renderer).document(layers),
  };
}

/** The claims of a signed reply that do not depend on the request, as a JSON object. */
export const CLAIMS: DocumentKind = {
  name: "claims",
  form: "quoted",
  shows: (layer) => !layer.private,
  outline: (outlinerOf, layers, revision) =>
    JSON.stringify(
      Object.assign(
        { revision, layers: layers.map(({ name }) => name) },
        ...RENDERERS.map((renderer) => outlinerOf(renderer).data(layers)),
      ),
    ),
};

/**
 * A document is whole if it is popular: asked for so often that a cache would still hold it the next
 * time. Any other is left in pieces, and must not be kept, since memory that is dropped at once
 * costs the garbage collector far less.
 */
export type Document = Bytes | Pieces;

export type RenderDocument = (
  kind: DocumentKind,
  revision: LoadedRevision,
  selector: Selector,
) => Promise<Document>;

/**
 * Keeps popular documents whole. Any other is put together from its outline, which is many times
 * smaller, and from passages that all sets of layers share.
 */
export function cacheDocuments(): RenderDocument {
  const documents = new LRUCache<string, Bytes>({
    maxSize: DOCUMENT_BYTES,
    sizeCalculation: ({ length }, key) => length + 2 * key.length + ENTRY_OVERHEAD_BYTES,
  });
  // The first request makes this, since it draws a random number, which a Worker may do only then.
  let latest: Outlines | undefined;
  return async (kind, revision, selector) => {
    const shown = shownIn(revision, kind);
    const positions = revision.positionsOf(selector).filter((position) => shown[position]);
    const key = `${kind.name}/${revision.id}/${positions.join()}`;
    const kept = documents.get(key);
    if (kept) return kept;
    latest ??= new Outlines();
    const outlines = latest;
    const { document, bytesSince } = await outlines.render(key, kind.form, (of) =>
      kind.outline(of, layersAt(revision.catalog.layers, positions), revision.id),
    );
    if (latest === outlines && outlines.isFull) latest = undefined;
    if (bytesSince >= DOCUMENT_BYTES) return document;
    const whole = toWhole(document);
    documents.set(key, whole);
    return whole;
  };
}

const shownByRevision = new WeakMap<LoadedRevision, Map<DocumentKind, Uint8Array>>();

/** A flag for each layer. In a large catalog, reading the layers themselves would be much slower. */
function shownIn(revision: LoadedRevision, kind: DocumentKind): Uint8Array {
  const byKind = remembered(shownByRevision, revision, () => new Map());
  return remembered(byKind, kind, () =>
    Uint8Array.from(revision.catalog.layers, (layer) => Number(kind.shows(layer))),
  );
}
