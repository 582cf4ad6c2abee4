import { sha256Hex } from "#sha256";
import { BootsealError } from "../errors.ts";
import { INSTANCE_ID, instanceOf } from "../instance-id.ts";
import { randomSecret } from "../signing/claims.ts";
import type { ObjectStore } from "../store/object-store.ts";
import type { Instance } from "./instance.ts";
import { findInstance, type StoredInstance } from "./storage/read.ts";

/**
 * Gives an instance new secrets, which opens its seed until the next report. An attested instance
 * gets no token to fetch with, and a stock guest needs none to report with.
 */
export async function withNewToken(
  instance: Instance,
): Promise<{ instance: Instance; token: string | undefined }> {
  const { id, record, report } = instance;
  const create = (): string => `${id}.${randomSecret()}`;
  const token = record.delivery === "attested" ? undefined : create();
  return {
    token,
    instance: {
      ...instance,
      tokenHash: token && (await sha256Hex(token)),
      reportToken: record.delivery === "seed-url" ? undefined : create(),
      report: report && { ...report, isOutdated: true },
      isSeedClosed: undefined,
      hasLastingToken: undefined,
    },
  };
}

/**
 * Finds the instance that a token opens. The error is the same for an unknown id, a wrong token and
 * another delivery, so that it reveals nothing.
 */
export async function openInstance(
  store: ObjectStore,
  token: string,
  delivery: "seed-url" | "token",
): Promise<StoredInstance> {
  // Comparing hashes of random secrets needs no constant time: timing reveals only a part of the
  // hash.
  const [stored, hash] = await Promise.all([findByToken(store, token), sha256Hex(token)]);
  if (stored?.value.tokenHash === hash && stored.value.record.delivery === delivery) return stored;
  throw new BootsealError(
    "unknown-instance",
    `no instance with ${delivery} delivery has this token`,
  );
}

/** Finds the verifying instance that a report token speaks for. */
export async function openReporter(store: ObjectStore, token: string): Promise<StoredInstance> {
  const stored = await findByToken(store, token);
  const known = stored?.value.reportToken;
  if (known && (await sha256Hex(known)) === (await sha256Hex(token))) return stored;
  throw new BootsealError("unknown-instance", "no instance has this report token");
}

async function findByToken(store: ObjectStore, token: string): Promise<StoredInstance | undefined> {
  const id = instanceOf(token);
  return INSTANCE_ID.test(id) ? findInstance(store, id) : undefined;
}
