// A base is what a set of layers renders to for an instance that asks for nothing of its own. It is
// stored once, and each instance keeps only how its platform data differs. A base holds no tenant's
// data, so it stays for as long as its revision does.
import { toText } from "../../bytes.ts";
import { BootsealError } from "../../errors.ts";
import type { PlatformData } from "../../provisioners/provisioner.ts";
import { type Checksummed, verifiedJson, withChecksum } from "../../store/checksummed.ts";
import { BASES, baseName } from "../../store/layout.ts";
import type { ObjectStore } from "../../store/object-store.ts";
import type { Instance } from "../instance.ts";

export function baseNameOf({ seed, base }: Instance): string | undefined {
  return base && baseName(seed.revision, base);
}

export function encodeBase(revision: string, data: PlatformData): Promise<Checksummed> {
  return withChecksum(data, (digest) => BASES + baseName(revision, digest));
}

/** Returns a base's JSON. */
export async function loadBase(store: ObjectStore, name: string): Promise<string> {
  const key = BASES + name;
  const stored = await store.get(key);
  if (stored) return toText((await verifiedJson(key, stored.body)).json);
  throw new BootsealError("store-damaged", "the store has lost this instance's platform data", {
    cause: `${key} is missing`,
  });
}
