import type { R2Bucket, R2Conditional } from "@cloudflare/workers-types";
import { messageOf } from "../../../shared/errors.ts";
import type { ObjectStore } from "../../../shared/store/object-store.ts";

const TOO_MANY_WRITES = "(10058)";
const WRITE_ATTEMPTS = 4;
// An empty object that is older than this was left by a delete that was cut short.
const DELETE_MS = 60_000;

/**
 * R2 has no conditional delete. This store writes an empty object on the condition instead, treats
 * every empty object as absent, and then deletes it, so that lists do not fill with them.
 */
export function createR2Store(bucket: R2Bucket): ObjectStore {
  const putIf = async (key: string, body: Uint8Array, onlyIf: R2Conditional): Promise<boolean> =>
    (await paced(() => bucket.put(key, body, { onlyIf }))) !== null;
  const replace = (key: string, body: Uint8Array, etag: string): Promise<boolean> =>
    putIf(key, body, { etagMatches: etag });

  return {
    async get(key) {
      const object = await bucket.get(key);
      return object?.size
        ? { body: new Uint8Array(await object.arrayBuffer()), etag: object.etag }
        : undefined;
    },
    async put(key, body, etag) {
      if (etag) return replace(key, body, etag);
      for (let attempt = 1; attempt <= WRITE_ATTEMPTS; attempt++) {
        if (await putIf(key, body, { etagDoesNotMatch: "*" })) return true;
        const existing = await bucket.head(key);
        if (existing?.size) return false;
        if (existing && Date.now() - existing.uploaded.getTime() > DELETE_MS)
          return replace(key, body, existing.etag);
        // The delete that is under way would take a new object with it.
        await pause();
      }
      throw new Error(`${key} is still being deleted`);
    },
    async delete(key, etag) {
      if (etag && !(await replace(key, new Uint8Array(), etag))) return false;
      await paced(() => bucket.delete(key));
      return true;
    },
    async list(prefix, limit, cursor) {
      const page = await bucket.list({ prefix, limit, ...(cursor && { cursor }) });
      const keys = page.objects.filter(({ size }) => size > 0).map(({ key }) => key);
      return { keys, cursor: page.truncated ? page.cursor : undefined };
    },
  };
}

/**
 * Repeats a write that R2 refused for passing its limit of one write a second for each key. A
 * refused write has changed nothing, so repeating it is safe.
 */
async function paced<T>(write: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      if (!messageOf(error).endsWith(TOO_MANY_WRITES) || attempt === WRITE_ATTEMPTS) throw error;
      await pause();
    }
  }
}

function pause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 1000 * (1 + Math.random())));
}
