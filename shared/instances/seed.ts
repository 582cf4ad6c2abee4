import { type Layer, OPEN_MANIFEST } from "../catalog/catalog.ts";
import { PROVISIONERS } from "../provisioners/all.ts";
import type { Identity } from "../provisioners/identity.ts";
import type { PlatformData } from "../provisioners/provisioner.ts";
import { renderPlatformData } from "../provisioners/renderers.ts";
import { canonical } from "../selector/aliases.ts";
import { LABEL_PREFIX, type Selector } from "../selector/selector.ts";
import { toValueMap, toYaml } from "../yaml/value.ts";
import { type CompiledRecord, RECORD_LAYER, refuseConflicts } from "./compile.ts";
import type { InstanceRecord } from "./record.ts";

/** `matching` are the revision's layers for the record's selector, including the private ones. */
export function renderInstance(
  { record, ownLayer }: CompiledRecord,
  matching: Layer[],
): PlatformData {
  const identity = { ...record, ...guestOf(record) };
  // Later layers win. The record is more particular than the catalog, and its own files more so.
  const layers = [...matching, identityLayer(identity), ...(ownLayer ? [ownLayer] : [])];
  refuseConflicts(layers);
  return renderPlatformData(layers, identity);
}

/** What the same layers render to for a guest of the same kind, with nothing of this record's. */
export function renderBase(record: InstanceRecord, matching: Layer[]): PlatformData {
  const identity = guestOf(record);
  return renderPlatformData([...matching, identityLayer(identity)], identity);
}

export function renderMetaData(id: string, record: InstanceRecord, { values }: Selector): string {
  const labels = [...values]
    .filter(([field]) => field.startsWith(LABEL_PREFIX))
    .map(([field, value]) => [field.slice(LABEL_PREFIX.length), value]);
  const metaData = {
    // A record's own meta-data of this name wins.
    labels: labels.length > 0 ? Object.fromEntries(labels) : undefined,
    ...record.metaData,
    "instance-id": id,
    "local-hostname": record.hostname,
    "public-keys": record.sshKeys?.length ? [...new Set(record.sshKeys)] : undefined,
  };
  return toYaml(toValueMap(metaData));
}

function guestOf({ selector, delivery }: InstanceRecord): Identity {
  return { os: canonical("os", selector.os), hasSeedUrl: delivery === "seed-url" };
}

function identityLayer(identity: Identity): Layer {
  const shares = PROVISIONERS.map((it) => it.renderIdentity(identity));
  return {
    ...OPEN_MANIFEST,
    name: RECORD_LAYER,
    files: shares.flatMap(({ files }) => files),
    replace: shares.flatMap(({ replace }) => replace),
  };
}
