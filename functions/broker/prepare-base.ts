import { LRUCache } from "lru-cache";
import type { Layer } from "../../shared/catalog/catalog.ts";
import { type Difference, differenceFrom } from "../../shared/instances/difference.ts";
import type { InstanceRecord } from "../../shared/instances/record.ts";
import { renderBase } from "../../shared/instances/seed.ts";
import { encodeBase } from "../../shared/instances/storage/bases.ts";
import type { Selector } from "../../shared/selector/selector.ts";
import type { Checksummed } from "../../shared/store/checksummed.ts";

interface PreparedBase {
  base: Checksummed;
  differenceOf: (text: string) => Difference;
}

// Each entry holds its base as bytes and as text, and an index of the text.
const prepared = new LRUCache<string, PreparedBase>({
  maxSize: 2 * 1024 * 1024,
  sizeCalculation: ({ base }, key) => base.body.length + key.length,
});

/** Renders the base for an instance. Instances tend to come in runs that have the same one. */
export async function prepareBase(
  revision: string,
  record: InstanceRecord,
  selector: Selector,
  layers: Layer[],
): Promise<PreparedBase> {
  const key = JSON.stringify([revision, record.delivery, ...selector.values]);
  const known = prepared.get(key);
  if (known) return known;
  const data = renderBase(record, layers);
  const base = await encodeBase(revision, data);
  const made = { base, differenceOf: differenceFrom(JSON.stringify(data)) };
  prepared.set(key, made);
  return made;
}
