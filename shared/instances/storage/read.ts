import { BootsealError, quoted } from "../../errors.ts";
import type { PlatformData } from "../../provisioners/provisioner.ts";
import { type Replaceable, readReplaceable, readStored } from "../../store/checksummed.ts";
import { INSTANCES } from "../../store/layout.ts";
import type { ObjectStore } from "../../store/object-store.ts";
import { applyDifference } from "../difference.ts";
import type { Instance, Seed } from "../instance.ts";
import { type Part, type PartName, type PartValues, toParts } from "../parts.ts";
import { baseNameOf } from "./bases.ts";
import { toCurrentFormat } from "./formats.ts";

export interface StoredInstance {
  value: Instance;
  etag: string;
  /** The keys that stand for it in the census. One in format 1 has none. */
  entries: string[];
}

/** An instance that is about to be replaced or deleted. A damaged one has only its etag. */
export type Previous = Partial<StoredInstance> & { etag: string };

export async function findInstance(
  store: ObjectStore,
  id: string,
): Promise<StoredInstance | undefined> {
  const stored = await readStored(store, INSTANCES + id);
  return stored && opened(stored);
}

export async function findPrevious(store: ObjectStore, id: string): Promise<Previous | undefined> {
  const stored = await readReplaceable(store, INSTANCES + id);
  return stored?.value
    ? opened(stored as Required<Replaceable<unknown>>)
    : stored && { etag: stored.etag };
}

function opened(stored: Required<Replaceable<unknown>>): StoredInstance {
  const { entries = [], ...value }: Instance & { entries?: string[] } = toCurrentFormat(stored);
  return { value, entries, etag: stored.etag };
}

export async function requireInstance(store: ObjectStore, id: string): Promise<StoredInstance> {
  const stored = await findInstance(store, id);
  if (!stored) throw unknownInstance(id);
  return stored;
}

export function unknownInstance(id: string): BootsealError {
  return new BootsealError("unknown-instance", `there is no instance ${quoted(id)}`);
}

export function changedMeanwhile(id: string): BootsealError {
  return new BootsealError(
    "conflict",
    `another change reached ${quoted(id)} first, and this one was not made`,
  );
}

/** Throws `conflict` if the instance has changed since it was read, and the part is gone. */
export async function readPart<Name extends PartName>(
  store: ObjectStore,
  { id, version, parts }: Instance,
  name: Name,
): Promise<PartValues[Name] | undefined> {
  const part = parts[name] as Part<Name> | undefined;
  if (!part || "value" in part) return part?.value;
  const stored = await readStored<PartValues[Name]>(store, part.key);
  if (stored) return stored.value;
  if ((await findInstance(store, id))?.value.version !== version) throw changedMeanwhile(id);
  throw new BootsealError("store-damaged", "the store has lost a part of this instance", {
    cause: `${part.key} is missing`,
  });
}

/** Returns the instance with these parts in it, wherever they are stored. */
export async function withParts(
  store: ObjectStore,
  instance: Instance,
  names: PartName[],
): Promise<Instance> {
  const values = names.map(async (name) => [name, await readPart(store, instance, name)]);
  const parts = toParts(Object.fromEntries(await Promise.all(values)));
  return { ...instance, parts: { ...instance.parts, ...parts } };
}

interface SeedSource {
  store: ObjectStore;
  openBase: (name: string) => Promise<string>;
}

export async function readPlatformData(
  { store, openBase }: SeedSource,
  instance: Instance,
): Promise<PlatformData> {
  const name = baseNameOf(instance);
  const [base = "", rendered = []] = await Promise.all([
    name && openBase(name),
    readPart(store, instance, "rendered"),
  ]);
  return JSON.parse(applyDifference(base, rendered));
}

export async function readNetworkConfig(store: ObjectStore, instance: Instance): Promise<string> {
  const text = await readPart(store, instance, "networkConfig");
  return text?.trim() ? text : "";
}

export async function readSeed(source: SeedSource, instance: Instance): Promise<Seed> {
  const [networkConfig, data] = await Promise.all([
    readNetworkConfig(source.store, instance),
    readPlatformData(source, instance),
  ]);
  return { ...instance.seed, "network-config": networkConfig, ...data };
}
