import type { R2Bucket } from "@cloudflare/workers-types";
import type { ObjectStore } from "../../shared/store/object-store.ts";

/** R2 cannot delete on a condition, so that writes an empty object, which counts as absent. */
export function createR2Store(bucket: R2Bucket): ObjectStore {
  const replace = async (key: string, body: Uint8Array, etag: string): Promise<boolean> =>
    (await bucket.put(key, body, { onlyIf: { etagMatches: etag } })) !== null;

  return {
    async get(key) {
      const object = await bucket.get(key);
      return object?.size
        ? { body: new Uint8Array(await object.arrayBuffer()), etag: object.etag }
        : undefined;
    },
    async put(key, body, etag) {
      if (etag) return replace(key, body, etag);
      if (await bucket.put(key, body, { onlyIf: { etagDoesNotMatch: "*" } })) return true;
      const existing = await bucket.head(key);
      return existing?.size === 0 && replace(key, body, existing.etag);
    },
    async delete(key, etag) {
      if (etag) return replace(key, new Uint8Array(), etag);
      await bucket.delete(key);
      return true;
    },
    async list(prefix, limit, cursor) {
      const page = await bucket.list({ prefix, limit, ...(cursor && { cursor }) });
      const keys = page.objects.filter(({ size }) => size > 0).map(({ key }) => key);
      return { keys, cursor: page.truncated ? page.cursor : undefined };
    },
  };
}
