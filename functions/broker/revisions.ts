import { LRUCache } from "lru-cache";
import type { Catalog, Image } from "../../shared/catalog/catalog.ts";
import { type CatalogIndex, indexCatalog } from "../../shared/catalog/select.ts";
import { within } from "../../shared/deadline.ts";
import { BootsealError } from "../../shared/errors.ts";
import { type ObjectStore, READ_DEADLINE_MS } from "../../shared/store/object-store.ts";
import { loadRevision } from "../../shared/store/revisions.ts";

export interface LoadedRevision extends CatalogIndex {
  id: string;
  catalog: Catalog;
  /** The catalog's images, by each of the cloud's ids for them, in lower case. */
  images: ReadonlyMap<string, Image>;
}

export type OpenRevision = (id: string) => Promise<LoadedRevision>;

const CACHED_BYTES = 24 * 1024 * 1024;
const LAYER_OVERHEAD_BYTES = 512;
const IMAGE_ID_BYTES = 128;
// The store's own deadline comes first, so only a load that has died takes this long.
const LOAD_DEADLINE_MS = READ_DEADLINE_MS + 1000;

interface Load {
  deadline: number;
  result: Promise<LoadedRevision>;
}

/**
 * Revisions never change, so a loaded one is kept for as long as there is room, and requests that
 * come while it loads share that load. On Cloudflare Workers a load can die with the request that
 * began it, and never settle. So it runs `inBackground`, and nobody waits for it past its deadline.
 */
export function cacheRevisions(
  store: ObjectStore,
  now: () => number,
  inBackground: (work: Promise<unknown>) => void,
): OpenRevision {
  const cache = new LRUCache<string, LoadedRevision>({
    maxSize: CACHED_BYTES,
    sizeCalculation: approximateSize,
  });
  const loads = new Map<string, Load>();

  function startLoad(id: string): Load {
    const result = loadRevision(store, id)
      .then((catalog) => {
        const revision = {
          id,
          catalog,
          ...indexCatalog(catalog),
          images: indexImages(catalog.images),
        };
        cache.set(id, revision);
        return revision;
      })
      .finally(() => loads.get(id) === load && loads.delete(id));
    const load: Load = { deadline: now() + LOAD_DEADLINE_MS, result };
    loads.set(id, load);
    inBackground(result.catch(() => undefined));
    return load;
  }

  return async (id) => {
    const cached = cache.get(id);
    if (cached) return cached;
    const running = loads.get(id);
    const { deadline, result } = running && now() < running.deadline ? running : startLoad(id);
    return within(deadline - now(), result, refuseAsSlow);
  };
}

export function refuseAsSlow(): never {
  throw new BootsealError("store-unavailable", "the store is slow; try again");
}

function indexImages(images: Image[]): Map<string, Image> {
  const byId = new Map<string, Image>();
  for (const image of images) for (const id of image.ids) byId.set(id, image);
  return byId;
}

function approximateSize({ catalog, images }: LoadedRevision): number {
  let size = 1 + images.size * IMAGE_ID_BYTES;
  for (const { files } of catalog.layers) {
    size += files.reduce((sum, { content }) => sum + content.length, LAYER_OVERHEAD_BYTES);
  }
  return Math.min(size, CACHED_BYTES);
}
