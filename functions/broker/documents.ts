import { LRUCache } from "lru-cache";
import { type Bytes, toBytes } from "../../shared/bytes.ts";
import { idOf, type Layer } from "../../shared/catalog/catalog.ts";
import type { PlatformData, Renderer } from "../../shared/provisioners/provisioner.ts";
import { renderPlatformData } from "../../shared/provisioners/renderers.ts";

const CACHED_BYTES = 24 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 512;

/** A kind of document that is rendered from a revision's layers alone. */
export interface DocumentKind {
  name: string;
  /** Whether a layer shows in the document. Sets that differ only in other layers share one. */
  shows(layer: Layer): boolean;
  render(layers: Layer[], revision: string): string | Promise<string>;
}

/** What a provisioner fetches from its own route. */
export function plainDocument(renderer: Renderer): DocumentKind {
  return {
    name: renderer.document,
    shows: ({ files }) => files.some(renderer.owns),
    render: (layers) => renderer.toDocument(renderer.renderLayers(layers) as PlatformData),
  };
}

/** The claims of a signed reply that do not depend on the request, as a JSON object. */
export const CLAIMS: DocumentKind = {
  name: "claims",
  shows: () => true,
  render: (layers, revision) =>
    JSON.stringify({
      revision,
      layers: layers.map(({ name }) => name),
      ...renderPlatformData(layers),
    }),
};

/** `layers` are those that the caller may see. */
export type RenderDocument = (
  kind: DocumentKind,
  revision: string,
  layers: Layer[],
) => Promise<Bytes>;

/** Renders a revision's documents once for each set of layers. */
export function cacheDocuments(): RenderDocument {
  const cache = new LRUCache<string, Bytes>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (body, key) => body.length + 2 * key.length + ENTRY_OVERHEAD_BYTES,
  });
  return async (kind, revision, allowed) => {
    const layers = allowed.filter(kind.shows);
    // The key names every layer, so a caller who may not see one cannot get a document that has it.
    const key = `${kind.name}/${revision}/${layers.map(idOf).join("\0")}`;
    let body = cache.get(key);
    if (!body) {
      body = toBytes(await kind.render(layers, revision));
      cache.set(key, body);
    }
    return body;
  };
}
