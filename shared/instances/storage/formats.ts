import type { Verified } from "../../store/checksummed.ts";
import type { Instance, Seed } from "../instance.ts";
import { toParts } from "../parts.ts";
import type { InstanceRecord } from "../record.ts";

/** Format 1 kept the whole record and the whole seed in one object. */
interface FormatOne extends Pick<Instance, "id" | "tokenHash" | "createdAt" | "updatedAt"> {
  record: InstanceRecord;
  seed: Seed;
}

/** Reads an instance of any format. */
export function toCurrentFormat({ format, value, digest }: Verified<unknown>): Instance {
  if (format > 1) return value as Instance;
  const { record: whole, seed, ...rest } = value as FormatOne;
  const { userData, networkConfig, platform, ...record } = whole;
  const { selector, revision, layers, "meta-data": metaData, "network-config": _, ...data } = seed;
  return {
    ...rest,
    // The digest was the ETag, which a control plane may still hold.
    version: digest,
    hasLastingToken: true,
    record,
    parts: toParts({ userData, networkConfig, platform, rendered: [JSON.stringify(data)] }),
    seed: { selector, revision, layers, "meta-data": metaData },
  };
}
