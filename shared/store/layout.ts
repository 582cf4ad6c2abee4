import { INSTANCE_ID } from "../instance-id.ts";
import { CHANNEL_NAME } from "../selector/selector.ts";
import { CHANNELS, type Channel } from "./channels.ts";
import { REVISION, REVISIONS } from "./revisions.ts";

/**
 * The kinds of object that an export holds, in the order for copying them. Channels come last, so
 * that a copy serves only once it is whole.
 */
export const KINDS = ["revisions", "bases", "instances", "channels"] as const;
export type Kind = (typeof KINDS)[number];

export const BASES = "bases/";
export const INSTANCES = "instances/";
// An export has an instance's parts inside it, and an import makes these three anew.
export const PARTS = "parts/";
export const CENSUS = "census/";
export const JOURNAL = "journal/";

export const LAYOUT: Record<Kind, { prefix: string; name: RegExp }> = {
  revisions: { prefix: REVISIONS, name: REVISION },
  bases: { prefix: BASES, name: /^[0-9a-f]{64}\.[0-9a-f]{64}$/ },
  instances: { prefix: INSTANCES, name: INSTANCE_ID },
  channels: { prefix: CHANNELS, name: CHANNEL_NAME },
};

export interface ObjectName {
  kind: Kind;
  name: string;
}

export function keyOf({ kind, name }: ObjectName): string {
  return LAYOUT[kind].prefix + name;
}

/** A base's name starts with its revision, so that the two can be removed together. */
export function baseName(revision: string, digest: string): string {
  return `${revision}.${digest}`;
}

/** The objects that a stored one cannot be used without. */
export function needsOf({ kind, name }: ObjectName, value: unknown): ObjectName[] {
  if (kind === "revisions") return [];
  if (kind === "bases") return [{ kind: "revisions", name: name.slice(0, name.indexOf(".")) }];
  if (kind === "channels") return [{ kind: "revisions", name: (value as Channel).revision }];
  const { seed, base } = value as { seed: { revision: string }; base?: string };
  const revision: ObjectName = { kind: "revisions", name: seed.revision };
  return base ? [revision, { kind: "bases", name: baseName(seed.revision, base) }] : [revision];
}
