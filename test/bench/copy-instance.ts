import { toBase64 } from "../../shared/base64.ts";
import { requireInstance } from "../../shared/instances/storage/read.ts";
import { saveInstance } from "../../shared/instances/storage/write.ts";
import { withNewToken } from "../../shared/instances/token.ts";
import { JOURNAL } from "../../shared/store/layout.ts";

/**
 * Stores copies of a registered instance, each with an id, a token and 1 KiB of user-data of its
 * own, and returns their tokens. The store ends as if each had been registered, many times sooner.
 */
export async function copyInstance(store, original, ids) {
  const { value } = await requireInstance(store, original);
  const unlessNote =
    (write) =>
    async (key, ...rest) =>
      key.startsWith(JOURNAL) || write(key, ...rest);
  const writing = {
    store: { ...store, put: unlessNote(store.put), delete: unlessNote(store.delete) },
    now: Date.now,
  };
  const copy = async (id) => {
    const userData = { value: toBase64(crypto.getRandomValues(new Uint8Array(1024))) };
    const { instance, token } = await withNewToken({
      ...value,
      id,
      parts: { ...value.parts, userData },
      seed: { ...value.seed, "meta-data": value.seed["meta-data"].replaceAll(original, id) },
    });
    await saveInstance(writing, instance, undefined);
    return token;
  };
  return Promise.all(ids.map(copy));
}
