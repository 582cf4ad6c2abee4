import type { ConfigFields, ConfigValue } from "./value.ts";

/** The minor number of a spec version: 3 stands for 3.3.0. */
export type Spec = number;
export const NEWEST_SPEC: Spec = 6;

export type Complaint = [message: string, fix: string];

/** Judges one string or number by itself. */
export type TextCheck = (text: string, spec: Spec) => Complaint | undefined;

/**
 * A broken rule. `causes` are the values that are wrong together, and the first one that is present
 * gives the line.
 */
export type Violation = [causes: (ConfigValue | undefined)[], ...Complaint];

/**
 * Judges the fields of an object together. Rules run again on merged configs, since merging makes
 * new combinations of fields.
 */
export type ConfigRule = (
  fields: ConfigFields,
  spec: Spec,
  object: ConfigValue,
) => Iterable<Violation>;

/** What may stand at one place in a config. */
export interface Shape {
  type: "boolean" | "whole number" | "string" | "list" | "object";
  /** The first spec that has this key. */
  since?: Spec;
  /** A required string or list may not be empty either. */
  required?: boolean;
  check?: TextCheck;
  item?: Shape;
  /**
   * Gives a list entry's identity. Two entries with the same identity are an error in one config,
   * and are merged if they are in two.
   */
  identify?: (item: ConfigValue) => string;
  /** Lists with one namespace share their identities, so that a path is either a file or a link. */
  namespace?: string;
  fields?: Map<string, Shape>;
  rules?: ConfigRule[];
}

export function versionOf(spec: Spec): string {
  return `3.${spec}.0`;
}

export function needsSpec(what: string, spec: Spec): Complaint {
  return [
    `${what} needs spec ${versionOf(spec)} or later`,
    "raise ignition.version, if the layer's images can read that spec",
  ];
}

/**
 * Returns what tells an entry apart from all others in the lists of one object, or nothing if its
 * list allows repeats.
 */
export function identityOf(listName: string, list: Shape, item: ConfigValue): string | undefined {
  return list.identify && `${list.namespace ?? listName} ${list.identify(item)}`;
}

/** Runs every rule that the shape attaches to the value or to anything in it. */
export function applyRules(
  value: ConfigValue,
  shape: Shape,
  spec: Spec,
  report: (fault: Violation) => void,
): void {
  const { fields = {}, items = [] } = value;
  for (const item of items) applyRules(item, shape.item as Shape, spec, report);
  for (const [name, field] of Object.entries(fields))
    applyRules(field as ConfigValue, shape.fields?.get(name) as Shape, spec, report);
  for (const rule of shape.rules ?? [])
    for (const fault of rule(fields, spec, value)) report(fault);
}
