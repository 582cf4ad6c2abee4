import { LRUCache } from "lru-cache";
import { loadBase } from "../../shared/instances/storage/bases.ts";
import type { ObjectStore } from "../../shared/store/object-store.ts";

const CACHED_CHARACTERS = 6 * 1024 * 1024;

/** A base never changes, and many instances share it, so it is kept while there is room. */
export function cacheBases(store: ObjectStore): (name: string) => Promise<string> {
  const cache = new LRUCache<string, string>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (text) => text.length,
  });
  return async (name) => {
    const text = cache.get(name) ?? (await loadBase(store, name));
    cache.set(name, text);
    return text;
  };
}
