import { BootsealError } from "../errors.ts";
import { isObject } from "../is-object.ts";
import { limits } from "../limits.ts";
import type { ObjectStore } from "../store/object-store.ts";
import { type CompiledRecord, compileRecord } from "./compile.ts";
import type { Instance } from "./instance.ts";
import type { Parts } from "./parts.ts";
import { readPart } from "./storage/read.ts";

// A record's meta-data starts two levels down.
const DEEPEST = limits.nesting + 2;

/** Checks the record that a patch makes. User-data that the patch does not name is not even read. */
export async function patchRecord(
  store: ObjectStore,
  instance: Instance,
  patch: Record<string, unknown>,
): Promise<{ compiled: CompiledRecord; userData: Parts["userData"] }> {
  // A revision that the record named before must not outweigh a rebuild or a change of channel.
  const { revision: _, ...record } = instance.record;
  const [networkConfig, platform] = await Promise.all([
    readPart(store, instance, "networkConfig"),
    readPart(store, instance, "platform"),
  ]);
  return {
    compiled: await compileRecord(mergePatch({ ...record, networkConfig, platform }, patch)),
    userData: Object.hasOwn(patch, "userData") ? undefined : instance.parts.userData,
  };
}

/** Applies an RFC 7396 merge patch: objects merge, null removes, and all else replaces. */
function mergePatch(target: unknown, patch: unknown, depth = 0): unknown {
  if (!isObject(patch)) return patch;
  if (depth > DEEPEST)
    throw new BootsealError("invalid-record", `the patch nests more than ${limits.nesting} deep`);
  const members = new Map(isObject(target) ? Object.entries(target) : []);
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) members.delete(name);
    else members.set(name, mergePatch(members.get(name), value, depth + 1));
  }
  return Object.fromEntries(members);
}
