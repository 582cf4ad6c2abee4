import { Readable } from "node:stream";
import type { ReplyOf } from "../../../functions/client/types.ts";
import { BootsealError, type ErrorCode, type Fault, hasCode } from "../../../shared/errors.ts";
import { verifyChecksum } from "../../../shared/store/checksummed.ts";
import { KINDS, type Kind, keyOf, needsOf, type ObjectName } from "../../../shared/store/layout.ts";
import { api } from "../api-client.ts";
import type { ExportedObject } from "./export-file.ts";

// Revisions go one at a time, because two of the largest would not fit in a Worker's memory.
const AT_ONCE: Record<Kind, number> = { revisions: 1, bases: 2, instances: 12, channels: 4 };
// These errors concern one object. After any other error, the rest would fail as well.
const REFUSALS: ErrorCode[] = ["conflict", "invalid-record", "unknown-revision", "store-damaged"];

type OnFault = (fault: Fault) => void;
interface UploadOptions {
  /** The checksum of the export. The broker uses it to recognise an import that is resumed. */
  checksum: string;
  replace: boolean;
  mayRevive: (key: string) => boolean;
}
export type Imported = ExportedObject & ReplyOf<"importObject">;

/** Yields every object of a live broker, each before whatever needs it. */
export async function* download(onFault: OnFault): AsyncGenerator<ExportedObject> {
  const seen = new Set<string>();
  const lost = new Set<string>();

  async function read(object: ObjectName): Promise<(ExportedObject & { needs: ObjectName[] })[]> {
    const key = keyOf(object);
    if (object.kind === "revisions" || object.kind === "bases") seen.add(key);
    try {
      const body = await api().exportObject(object);
      if (body) {
        const { value } = await verifyChecksum(key, body);
        return [{ ...object, body, needs: needsOf(object, value) }];
      }
    } catch (error) {
      if (hasCode(error, "store-damaged")) {
        onFault({ field: key, message: "it is damaged in the store, or is from a newer Bootseal" });
        return [];
      }
      if (!hasCode(error, "pruned")) throw error;
    }
    // An object may be deleted after it is listed. That is a fault only if another one needs it.
    lost.add(key);
    return [];
  }

  for (const kind of KINDS) {
    const objects = Readable.from(api().listObjects(kind)).flatMap(
      (name: string) => read({ kind, name }),
      { concurrency: AT_ONCE[kind] },
    );
    for await (const object of objects) {
      for (const need of object.needs as ObjectName[]) {
        // It may have been stored after its kind was listed.
        if (!seen.has(keyOf(need))) yield* await read(need);
        if (lost.delete(keyOf(need)))
          onFault({
            field: keyOf(need),
            message: `the store has lost it, and ${keyOf(object)} cannot be imported without it`,
          });
      }
      yield object;
    }
  }
}

/** Whether the broker lacks a revision because a prune removed it. */
export function wasPruned(name: string): Promise<boolean> {
  return api()
    .exportObject({ kind: "revisions", name })
    .then(
      () => false,
      (error) => hasCode(error, "pruned") || Promise.reject(error),
    );
}

/**
 * Sends several objects at a time, but finishes one kind before it starts the next, since an
 * object needs those of the kinds before it.
 */
export async function* upload(
  objects: AsyncIterable<ExportedObject>,
  { checksum, replace, mayRevive }: UploadOptions,
  onFault: OnFault,
): AsyncGenerator<Imported> {
  async function send(object: ExportedObject): Promise<Imported[]> {
    try {
      const query = { export: checksum, replace, revive: mayRevive(keyOf(object)) };
      return [{ ...object, ...(await api().importObject(object, object.body, query)) }];
    } catch (error) {
      if (!(error instanceof BootsealError && REFUSALS.includes(error.code))) throw error;
      onFault({ field: keyOf(object), message: error.message });
      return [];
    }
  }

  const sending: Promise<Imported[]>[] = [];
  async function* waitUntilAtMost(count: number): AsyncGenerator<Imported> {
    for (const sent of sending.splice(0, Math.max(0, sending.length - count))) yield* await sent;
  }
  let kind: Kind | undefined;
  for await (const object of objects) {
    yield* waitUntilAtMost(object.kind === kind ? AT_ONCE[kind] - 1 : 0);
    kind = object.kind;
    const sent = send(object);
    // A failure is thrown when this promise is awaited in its turn. Until then, it must not count
    // as an unhandled rejection.
    sent.catch(() => undefined);
    sending.push(sent);
  }
  yield* waitUntilAtMost(0);
}
