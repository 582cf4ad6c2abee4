import type { Bytes } from "../../shared/bytes.ts";
import { BootsealError, hasCode } from "../../shared/errors.ts";
import type { Instance } from "../../shared/instances/instance.ts";
import { PART_NAMES } from "../../shared/instances/parts.ts";
import { enrolIfEmpty } from "../../shared/instances/storage/enrol.ts";
import { toCurrentFormat } from "../../shared/instances/storage/formats.ts";
import { findPrevious, withParts } from "../../shared/instances/storage/read.ts";
import { saveInstance } from "../../shared/instances/storage/write.ts";
import type { Channel } from "../../shared/store/channels.ts";
import { type Verified, verifyChecksum } from "../../shared/store/checksummed.ts";
import {
  forgetPruned,
  holdRevision,
  refuseIfPruning,
  wasPruned,
} from "../../shared/store/holds.ts";
import { keyOf, needsOf, type ObjectName } from "../../shared/store/layout.ts";
import { hasAny, type ObjectStore } from "../../shared/store/object-store.ts";
import { retryingRaces } from "../../shared/store/races.ts";
import { beginRestoreIfEmpty, isRestoring } from "../../shared/store/restore.ts";
import { checkExported } from "./check-exported.ts";
import type { Services } from "./context.ts";

type RestoreOutcome = "created" | "unchanged" | "replaced";

interface RestoreOptions {
  /** Names the export. */
  export: string;
  /** Overwrites a revision or a base that is damaged. */
  replace: boolean;
  /** Stores the object even if that undoes a change or a delete. */
  revive: boolean;
}

/** How an exported object compares with what the broker holds, and how to store it. */
interface Attempt {
  /** An incomplete instance is the same one, with a part lost or damaged. */
  held: "none" | "same" | "incomplete" | "damaged" | "different";
  /** What storing it in place of the broker's would do. */
  effect: string;
  write(): Promise<void>;
}

/** Stores an exported object. Throws `conflict` if that would undo something unasked. */
export async function restoreObject(
  services: Services,
  object: ObjectName,
  body: Bytes,
  options: RestoreOptions,
): Promise<RestoreOutcome> {
  const { store } = services;
  const exported = await checkExported(object, body);
  const [needed] = needsOf(object, exported.value);
  if (needed) await services.openRevision(needed.name);
  else await Promise.all([beginRestoreIfEmpty(store, options.export), enrolIfEmpty(store)]);

  const result = await retryingRaces(async () => {
    const attempt = await (object.kind === "instances"
      ? instanceAttempt(services, object, exported)
      : plainAttempt(services, object, exported, body));
    if (attempt.held === "same") return "unchanged";
    const objection = !options.revive && (await objectionTo(services, object, attempt, options));
    if (objection) return { objection };
    await attempt.write();
    return attempt.held === "none" ? "created" : "replaced";
  });
  if (typeof result !== "string") throw new BootsealError("conflict", result.objection);
  return result;
}

/** Says what the import would undo, if anything. */
async function objectionTo(
  { store }: Services,
  { kind, name }: ObjectName,
  { held, effect }: Attempt,
  options: RestoreOptions,
): Promise<string | undefined> {
  // These have only one version, and serve nothing until an instance or a channel points at them.
  if (kind === "revisions" || kind === "bases") {
    if (held !== "none") return options.replace ? undefined : "the broker's is damaged";
    return kind === "revisions" && (await wasPruned(store, name))
      ? "it was pruned here, and would come back"
      : undefined;
  }
  if (held === "incomplete") return undefined;
  if (held === "different") return `the broker holds a different one; ${effect}`;
  if (held === "damaged") return `the broker's is damaged, and may be newer; ${effect}`;
  if (await isRestoring(store, options.export)) return undefined;
  return `it may have been deleted here, and would come back${kind === "instances" ? " with its token" : ""}`;
}

async function instanceAttempt(
  services: Services,
  object: ObjectName,
  exported: Verified<unknown>,
): Promise<Attempt> {
  const { store, now } = services;
  const theirs = toCurrentFormat(exported);
  const previous = await findPrevious(store, object.name);
  const ours = previous?.value;
  const markOf = ({ version, report }: Instance): string => JSON.stringify([version, report]);
  const token = ours?.tokenHash === theirs.tokenHash ? "" : ", and its token";
  const seed = ours?.isSeedClosed && !theirs.isSeedClosed ? ", and its seed would open" : "";
  const held = compare(previous, ours && markOf(ours), markOf(theirs));
  const isIncomplete = held === "same" && !(await hasWholeParts(store, ours as Instance));
  return {
    held: isIncomplete ? "incomplete" : held,
    effect: `it would get the record and the status of ${theirs.updatedAt}${token}${seed}`,
    write: () =>
      saveInstance(services, theirs, previous, async () => {
        await refuseIfPruning(store, theirs.seed.revision, now());
        await requireNeeds(services, object, theirs);
      }),
  };
}

function hasWholeParts(store: ObjectStore, instance: Instance): Promise<boolean> {
  return withParts(store, instance, PART_NAMES).then(
    () => true,
    (error) => (hasCode(error, "store-damaged") ? false : Promise.reject(error)),
  );
}

async function plainAttempt(
  services: Services,
  object: ObjectName,
  { value, digest }: Verified<unknown>,
  body: Bytes,
): Promise<Attempt> {
  const { store, now, channels } = services;
  const key = keyOf(object);
  const stored = await store.get(key);
  const ours = stored && (await verifyChecksum(key, stored.body).catch(() => undefined));
  return {
    held: compare(stored, ours?.digest, digest),
    effect: `it would get the file's history, and serve ${(value as Channel).revision}`,
    async write() {
      // The hold is left to run out, since the rest of the import may need the revision.
      const [needed = object] = needsOf(object, value);
      await holdRevision(store, needed.name, "upload", now());
      await requireNeeds(services, object, value);
      if (!(await store.put(key, body, stored?.etag)))
        throw new BootsealError("conflict", `another change reached ${key} first`);
      if (object.kind === "revisions") await forgetPruned(store, object.name);
      if (object.kind === "channels") channels.expire(object.name);
    },
  };
}

function compare(stored: unknown, ours: string | undefined, theirs: string): Attempt["held"] {
  if (!stored) return "none";
  return ours === undefined ? "damaged" : ours === theirs ? "same" : "different";
}

async function requireNeeds(
  { store }: Services,
  object: ObjectName,
  value: unknown,
): Promise<void> {
  for (const key of needsOf(object, value).map(keyOf))
    if (!(await hasAny(store, key)))
      throw new BootsealError("unknown-revision", `it needs ${key}, which the broker lacks`);
}
