import { type ContainerClient, RestError } from "@azure/storage-blob";
import type { ObjectStore } from "../../../shared/store/object-store.ts";

export function createBlobStore(container: ContainerClient): ObjectStore {
  return {
    async get(key) {
      const blob = await container.getBlobClient(key).download().catch(expect("BlobNotFound"));
      if (!blob) return undefined;
      // Each chunk is copied as it comes, since joining them at the end would keep guests waiting.
      // The SDK fails a download that has no length, or that ends short of it.
      const body = new Uint8Array(blob.contentLength as number);
      let filled = 0;
      for await (const chunk of blob.readableStreamBody as AsyncIterable<Buffer>) {
        body.set(chunk, filled);
        filled += chunk.length;
      }
      return { body, etag: blob.etag ?? "" };
    },
    async put(key, body, etag) {
      const conditions = etag ? { ifMatch: etag } : { ifNoneMatch: "*" };
      const upload = container.getBlockBlobClient(key).upload(body, body.length, { conditions });
      return Boolean(
        await upload.catch(expect("ConditionNotMet", "BlobAlreadyExists", "BlobNotFound")),
      );
    },
    async delete(key, etag) {
      const deletion = container
        .getBlobClient(key)
        .delete(etag ? { conditions: { ifMatch: etag } } : {});
      return Boolean(await deletion.catch(expect("ConditionNotMet", "BlobNotFound"))) || !etag;
    },
    async list(prefix, limit, cursor) {
      const pages = container
        .listBlobsFlat({ prefix })
        .byPage({ maxPageSize: limit, ...(cursor && { continuationToken: cursor }) });
      const { value: page } = await pages.next();
      const keys = page.segment.blobItems.map(({ name }: { name: string }) => name);
      return { keys, cursor: page.continuationToken || undefined };
    },
  };
}

/**
 * Makes a handler that swallows the named Azure errors. It goes by code and not status: a missing
 * container is a 404 too, and must not look like a missing instance.
 */
function expect(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    const details =
      error instanceof RestError
        ? (error.details as { errorCode?: string } | undefined)
        : undefined;
    if (!codes.includes(details?.errorCode ?? "")) throw error;
  };
}
