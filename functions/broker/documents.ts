import { LRUCache } from "lru-cache";
import { type Bytes, toBytes } from "../../shared/bytes.ts";
import type { Layer } from "../../shared/catalog/catalog.ts";
import { ignitionConfigs, renderIgnition } from "../../shared/render/ignition.ts";
import { renderVendorData } from "../../shared/render/vendor-data.ts";
import type { Selector } from "../../shared/selector/selector.ts";
import type { LoadedRevision } from "./revisions.ts";

const CACHED_BYTES = 24 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 512;

interface Kind {
  /** Whether a layer shows in this kind of document. Sets that differ only in others share one. */
  shows(layer: Layer): boolean;
  render(layers: Layer[], revision: string): string | Promise<string>;
}

const KINDS = {
  "vendor-data": {
    shows: ({ files }) => files.some(({ kind }) => kind !== "ignition"),
    render: renderVendorData,
  },
  ignition: {
    shows: ({ files }) => files.some(({ kind }) => kind === "ignition"),
    render: (layers) => renderIgnition(ignitionConfigs(layers)),
  },
  /** The claims that do not depend on the request, as a JSON object. */
  claims: {
    shows: () => true,
    render: (layers, revision) =>
      JSON.stringify({
        revision,
        layers: layers.map(({ name }) => name),
        "vendor-data": renderVendorData(layers),
        ignition: ignitionConfigs(layers),
      }),
  },
} satisfies Record<string, Kind>;

export type PublicDocument = (
  kind: keyof typeof KINDS,
  revision: LoadedRevision,
  selector: Selector,
) => Promise<Bytes>;

/** Renders a revision's public documents once for each set of layers. */
export function cacheDocuments(): PublicDocument {
  const cache = new LRUCache<string, Bytes>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (body, key) => body.length + 2 * key.length + ENTRY_OVERHEAD_BYTES,
  });
  return async (kind, revision, selector) => {
    const { shows, render }: Kind = KINDS[kind];
    const layers = revision.select(selector).filter((layer) => !layer.private && shows(layer));
    const key = `${kind}/${revision.id}/${layers.map(({ name }) => name).join("/")}`;
    let body = cache.get(key);
    if (!body) {
      body = toBytes(await render(layers, revision.id));
      cache.set(key, body);
    }
    return body;
  };
}
