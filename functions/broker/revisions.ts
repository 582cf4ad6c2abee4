import { LRUCache } from "lru-cache";
import type { Catalog } from "../../shared/catalog/catalog.ts";
import { indexLayers, type SelectLayers } from "../../shared/catalog/select.ts";
import type { ObjectStore } from "../../shared/store/object-store.ts";
import { loadRevision } from "../../shared/store/revisions.ts";

export interface LoadedRevision {
  id: string;
  catalog: Catalog;
  select: SelectLayers;
}

export type OpenRevision = (id: string) => Promise<LoadedRevision>;

const CACHED_BYTES = 24 * 1024 * 1024;
const LAYER_OVERHEAD_BYTES = 512;

/** Revisions never change, so a loaded one is kept for as long as there is room. */
export function cacheRevisions(store: ObjectStore): OpenRevision {
  const cache = new LRUCache<string, LoadedRevision>({
    maxSize: CACHED_BYTES,
    sizeCalculation: approximateSize,
  });
  return async (id) => {
    let revision = cache.get(id);
    if (!revision) {
      const catalog = await loadRevision(store, id);
      revision = { id, catalog, select: indexLayers(catalog.layers) };
      cache.set(id, revision);
    }
    return revision;
  };
}

function approximateSize({ catalog }: LoadedRevision): number {
  let size = 1;
  for (const { files } of catalog.layers) {
    size += files.reduce((sum, { content }) => sum + content.length, LAYER_OVERHEAD_BYTES);
  }
  return Math.min(size, CACHED_BYTES);
}
