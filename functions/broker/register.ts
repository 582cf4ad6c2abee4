import { toHex } from "../../shared/bytes.ts";
import { BootsealError, type ErrorCode } from "../../shared/errors.ts";
import { attestationFault } from "../../shared/instances/attested.ts";
import type { CompiledRecord } from "../../shared/instances/compile.ts";
import type { Instance } from "../../shared/instances/instance.ts";
import { closingSeed } from "../../shared/instances/life.ts";
import { type Parts, toParts } from "../../shared/instances/parts.ts";
import { renderInstance, renderMetaData } from "../../shared/instances/seed.ts";
import type { Previous } from "../../shared/instances/storage/read.ts";
import { saveInstance } from "../../shared/instances/storage/write.ts";
import { withNewToken } from "../../shared/instances/token.ts";
import {
  DEFAULT_CHANNEL,
  type Selector,
  selectorFrom,
  toQuery,
} from "../../shared/selector/selector.ts";
import { currentRevision } from "../../shared/store/channels.ts";
import { writeUnchanging } from "../../shared/store/checksummed.ts";
import { refuseIfPruning } from "../../shared/store/holds.ts";
import { asStoreFault, isCausedByPrune, requireRevision } from "../../shared/store/revisions.ts";
import type { Services } from "./context.ts";
import { prepareBase } from "./prepare-base.ts";

interface Registration {
  id: string;
  compiled: CompiledRecord;
  /** User-data that stays as it is stored, in place of the record's. */
  userData?: Parts["userData"];
  previous: Previous | undefined;
  /**
   * An update is for the same guest, which keeps its token, its report and its revision. A rebuild
   * is for the same instance on a fresh disk. A replacement keeps nothing.
   */
  kind: "update" | "rebuild" | "replace";
  /** The name of the API token. */
  by: string;
}

export interface Saved {
  instance: Instance;
  /** Present if it is new. */
  token?: string | undefined;
}

// The record's field that each of these errors is about.
const FIELDS: Partial<Record<ErrorCode, string>> = {
  "unknown-revision": "revision",
  "unknown-channel": "selector.channel",
  "invalid-selector": "selector",
};

/** Renders a record's seed and stores the instance. Throws `conflict` if it lost a race. */
export function register(services: Services, registration: Registration): Promise<Saved> {
  return renderAndSave(services, registration).catch((error) => {
    const field = error instanceof BootsealError && FIELDS[error.code];
    if (!field) throw error;
    const { message } = error;
    throw new BootsealError("invalid-record", message, { faults: [{ field, message }] });
  });
}

/** The fields that every change by the management API renews. */
export function changedBy(
  by: string,
  now: number,
): Pick<Instance, "version" | "updatedAt" | "updatedBy"> {
  const version = toHex(crypto.getRandomValues(new Uint8Array(32)));
  return { version, updatedAt: new Date(now).toISOString(), updatedBy: by };
}

async function renderAndSave(services: Services, registration: Registration): Promise<Saved> {
  const { id, compiled, previous, kind, by } = registration;
  const { store, settings, now } = services;
  const { userData, networkConfig, platform, ...record } = compiled.record;
  const earlier = kind === "replace" ? undefined : previous?.value;
  const sameGuest = kind === "update" ? earlier : undefined;
  if (earlier && earlier.record.delivery !== record.delivery) {
    const message = `this instance has ${earlier.record.delivery} delivery; delete it to change that`;
    throw new BootsealError("delivery-fixed", message);
  }
  const fault = attestationFault(settings.attestationIssuers, id, record);
  if (fault) throw new BootsealError("invalid-record", fault.message, { faults: [fault] });

  const selector = selectorFrom(record.selector, settings.defaultLabels);
  const chosen = await chooseRevision(services, record.revision, selector, sameGuest);
  /** Only a revision that the record names is the caller's fault if it is missing. */
  const explainLoss = (error: unknown): never => {
    if (record.revision) throw error;
    if (!isCausedByPrune(error)) asStoreFault(error);
    throw new BootsealError("conflict", `revision ${chosen} was pruned meanwhile`);
  };
  const { catalog, select } = await services.openRevision(chosen).catch(explainLoss);
  const layers = select(selector);
  const data = renderInstance(compiled, layers);
  const { base, differenceOf } = await prepareBase(chosen, record, selector, layers);
  const rendered = differenceOf(JSON.stringify(data));

  const change = changedBy(by, now());
  const isListed = catalog.images.some(({ os }) => os === selector.values.get("os"));
  const instance = closingSeed({
    ...sameGuest,
    id,
    record,
    parts: {
      userData: registration.userData,
      ...toParts({ userData, networkConfig, platform, rendered }),
    },
    seed: {
      selector: toQuery(record.selector),
      revision: chosen,
      layers: layers.map(({ name }) => name),
      "meta-data": renderMetaData(id, record, selector),
    },
    base: base.digest,
    hasUnlistedOs: (catalog.images.length > 0 && !isListed) || undefined,
    createdAt: earlier?.createdAt ?? change.updatedAt,
    createdBy: earlier ? earlier.createdBy : by,
    ...change,
  });
  const saved = sameGuest ? { instance } : await withNewToken(instance);
  await saveInstance(services, saved.instance, previous, async () => {
    await refuseIfPruning(store, chosen, now());
    // A prune removes a revision's bases first, so a stored base shows that the revision is there.
    await writeUnchanging(store, base, () => requireRevision(store, chosen).catch(explainLoss));
  });
  return saved;
}

/** A guest keeps its revision, unless its record names another, or another channel. */
async function chooseRevision(
  { store }: Services,
  named: string | undefined,
  { channel }: Selector,
  sameGuest: Instance | undefined,
): Promise<string> {
  if (sameGuest && selectorFrom(sameGuest.record.selector).channel === channel)
    return named ?? sameGuest.seed.revision;
  if (named && channel === DEFAULT_CHANNEL) return named;
  // The channel is read from the store, since a cache could pin a revision that was just rolled
  // back. A channel that the record names must exist, even where it does not choose the revision.
  const current = await currentRevision(store, channel);
  return named ?? current;
}
