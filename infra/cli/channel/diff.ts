import { Option } from "commander";
import type { Channel, Revision } from "../../../functions/client/types.ts";
import type { Catalog } from "../../../shared/catalog/catalog.ts";
import { type CatalogDiff, diffCatalogs } from "../../../shared/diff/diff.ts";
import { encodeRevision } from "../../../shared/store/revisions.ts";
import { api } from "../api-client.ts";

export interface ChannelDiff extends CatalogDiff {
  channel: string;
  /** The revision that the channel serves, or null where there is no such channel. */
  from: string | null;
  to: string;
}

export interface DiffOptions {
  channel: string;
  private?: boolean;
}

export function privateOption(): Option {
  return new Option(
    "--private",
    "show private layers' content; a broker's needs the secrets scope",
  );
}

export async function revisionOf(catalog: Catalog): Promise<Revision> {
  return { ...catalog, revision: (await encodeRevision(catalog)).digest };
}

export function getRevision(revision: string, options: DiffOptions): Promise<Revision> {
  return api().getRevision(revision, { secrets: options.private });
}

/** Returns what would change if the channel moved from `current` to `next`. */
export async function diffChannel(
  current: Channel | undefined,
  next: Revision,
  options: DiffOptions,
): Promise<ChannelDiff> {
  const from = current?.revision ?? null;
  let served: Catalog = { images: [], layers: [] };
  if (from) served = from === next.revision ? next : await getRevision(from, options);
  const diff = await diffCatalogs(served, next, { showPrivate: options.private });
  return {
    channel: options.channel,
    from,
    to: next.revision,
    ...diff,
    changed: from !== next.revision,
  };
}
