import { LRUCache } from "lru-cache";
import { type Bytes, toBytes } from "../../shared/bytes.ts";
import type { Layer } from "../../shared/catalog/catalog.ts";
import { ignitionConfigs, renderIgnition } from "../../shared/render/ignition.ts";
import { renderVendorData } from "../../shared/render/vendor-data.ts";
import type { Selector } from "../../shared/selector/selector.ts";
import type { LoadedRevision } from "./revisions.ts";

const CACHED_BYTES = 24 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 512;

/** The public documents of a revision, rendered once for each set of layers. */
export class Documents {
  readonly #cache = new LRUCache<string, Bytes>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (body, key) => body.length + 2 * key.length + ENTRY_OVERHEAD_BYTES,
  });

  vendorData(revision: LoadedRevision, selector: Selector): Promise<Bytes> {
    return this.#render("vendor-data", revision, selector, renderVendorData);
  }

  ignition(revision: LoadedRevision, selector: Selector): Promise<Bytes> {
    return this.#render("ignition", revision, selector, (layers) => renderIgnition(ignitionConfigs(layers)));
  }

  /** The claims that do not depend on the request, as a JSON object. */
  claims(revision: LoadedRevision, selector: Selector): Promise<Bytes> {
    return this.#render("claims", revision, selector, (layers) =>
      JSON.stringify({
        revision: revision.id,
        layers: layers.map(({ name }) => name),
        "vendor-data": renderVendorData(layers),
        ignition: ignitionConfigs(layers),
      }),
    );
  }

  async #render(
    kind: string,
    revision: LoadedRevision,
    selector: Selector,
    render: (layers: Layer[]) => string | Promise<string>,
  ): Promise<Bytes> {
    const layers = revision.select(selector).filter((layer) => !layer.private);
    const key = `${kind}/${revision.id}/${layers.map(({ name }) => name).join("/")}`;
    let body = this.#cache.get(key);
    if (!body) {
      body = toBytes(await render(layers));
      this.#cache.set(key, body);
    }
    return body;
  }
}
