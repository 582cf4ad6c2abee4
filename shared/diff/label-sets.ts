import type { Condition, Layer } from "../catalog/catalog.ts";
import { labelConditions } from "../catalog/reach.ts";
import { remembered } from "../remembered.ts";
import { LABEL_PREFIX, type Query } from "../selector/selector.ts";

/** Labels as a person writes them, without the `label.` prefix: `{ region: "eu" }`. */
export type Labels = Record<string, string>;

export interface LabelSet {
  labels: Query;
  /** The smaller sets from which this one was made, by adding the labels of one more layer. */
  smaller: Set<LabelSet>;
}

/**
 * Describes the guests that have all the labels of one of `labelSets`, and not those of any in
 * `except`. A set in `labelSets` that itself includes an exception's labels overrides that
 * exception.
 */
export interface LabelRule {
  labelSets: Labels[];
  except: Labels[];
}

/**
 * The label sets under which one of `changed` applies: first each layer's own, then their unions
 * with those of further layers. There can be too many to list, so it stops when `mayTry` says no.
 */
export function* labelSetsOf(
  changed: Layer[],
  others: Layer[],
  mayTry: () => boolean,
): Generator<LabelSet> {
  const sets = new Map<string, LabelSet>();
  function* add(labels: Query): Generator<LabelSet, LabelSet> {
    const known = sets.size;
    const set = remembered(sets, keyOf(labels), () => ({ labels, smaller: new Set<LabelSet>() }));
    if (sets.size > known) yield set;
    return set;
  }

  for (const labels of ownLabels(changed)) {
    if (sets.size > 0 && !mayTry()) return;
    yield* add(labels);
  }
  // Label sets are grouped by their labels' names, so that a thousand values of `region` are not
  // tried against each other.
  const byNames = new Map<string, Map<string, Query>>();
  for (const labels of ownLabels([...changed, ...others])) {
    if (!mayTry()) return;
    remembered(byNames, Object.keys(labels).join(), () => new Map()).set(keyOf(labels), labels);
  }
  // The loop also visits the sets that it adds.
  for (const set of sets.values()) {
    for (const [names, choices] of byNames) {
      if (names.split(",").every((name) => !name || name in set.labels)) continue;
      for (const labels of choices.values()) {
        if (!mayTry()) return;
        const agrees = Object.entries(labels).every(
          ([name, value]) => (set.labels[name] ?? value) === value,
        );
        if (agrees) (yield* add({ ...set.labels, ...labels })).smaller.add(set);
      }
    }
  }
}

/** Yields, for each layer, every combination of the label values that it accepts. */
export function* ownLabels(layers: Layer[]): Generator<Query> {
  for (const layer of layers) yield* choices(labelConditions(layer));
}

/**
 * Turns the results of each label set into the shortest rule for each result. The rule names only
 * the sets at which adding labels makes that result appear or disappear.
 */
export function rulesFor<Result>(results: Map<LabelSet, Set<Result>>): Map<Result, LabelRule> {
  const rules = new Map<Result, LabelRule>();
  const ruleFor = (result: Result): LabelRule =>
    remembered(rules, result, () => ({ labelSets: [], except: [] }));
  // For each set, this holds the results that some smaller set has and that it does not.
  const stopped = new Map<LabelSet, Set<Result>>();
  const size = ([{ labels }]: [LabelSet, unknown]): number => Object.keys(labels).length;
  for (const [set, own] of [...results].sort((a, b) => size(a) - size(b))) {
    const inherited = (from: typeof results): Set<Result> =>
      new Set([...set.smaller].flatMap((it) => [...(from.get(it) ?? [])]));
    // A rule already covers a result that a smaller set has, unless another smaller set lost it.
    const [held, ended] = [inherited(results), inherited(stopped)];
    const expected = held.difference(ended);
    for (const result of own.difference(expected))
      ruleFor(result).labelSets.push(plainLabels(set.labels));
    for (const result of expected.difference(own))
      ruleFor(result).except.push(plainLabels(set.labels));
    stopped.set(set, held.union(ended).difference(own));
  }
  return rules;
}

export function plainLabels(labels: Query): Labels {
  const names = Object.keys(labels).sort();
  return Object.fromEntries(
    names.map((name) => [name.slice(LABEL_PREFIX.length), labels[name] as string]),
  );
}

function* choices([first, ...rest]: Condition[]): Generator<Query> {
  if (!first) return yield {};
  for (const value of first.anyOf) {
    for (const others of choices(rest)) yield { [first.field]: value, ...others };
  }
}

function keyOf(labels: Query): string {
  return Object.entries(labels).sort().join("\n");
}
