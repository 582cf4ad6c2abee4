import type { ReadablePart } from "../provisioners/provisioner.ts";
import { remembered } from "../remembered.ts";
import { diffLines, type Hunk } from "./lines.ts";

export type Status = "added" | "removed" | "changed";

export interface PartChange {
  name: string;
  kind: string;
  status: Status;
  /** Set if the part is private, in which case there are no hunks. */
  withheld?: true;
  hunks: Hunk[];
}

export interface Sides<T> {
  before: T;
  after: T;
}

export type Pair<T> = Sides<T | undefined>;

export type CompareParts = <T>(pair: Pair<T>, partsOf: (side: T) => ReadablePart[]) => PartChange[];

/**
 * Makes a function that compares the parts of a pair's two sides. It returns one object for
 * identical changes, so that callers can group by that object.
 */
export function partComparer(): CompareParts {
  const byIdentity = new Map<string, PartChange>();
  const byTexts = new Map<string, PartChange>();

  function changeOf(pair: Pair<ReadablePart>): PartChange {
    const { name, kind, withheld } = latest(pair);
    const head = { name, kind, status: statusOf(pair), ...(withheld && { withheld }) };
    const [before = "", after = ""] = withheld ? [] : [pair.before?.text, pair.after?.text];
    // NUL is a safe separator, because no layer's text holds one.
    return remembered(byTexts, [name, kind, head.status, before, after].join("\0"), () => {
      const { hunks, identity } = diffLines(before, after);
      return remembered(byIdentity, JSON.stringify(head) + identity, () => ({ ...head, hunks }));
    });
  }

  return ({ before, after }, partsOf) =>
    pairUp(
      before ? partsOf(before) : [],
      after ? partsOf(after) : [],
      ({ kind, name }) => `${kind}\n${name}`,
    )
      .filter((pair) => pair.before?.text !== pair.after?.text)
      .map(changeOf);
}

/**
 * Pairs the items that have the same key. The pairs are in the order of `after`, followed by what
 * only `before` has.
 */
export function pairUp<T>(before: T[], after: T[], keyOf: (item: T) => string): Pair<T>[] {
  const pairs = new Map<string, Pair<T>>(
    after.map((it) => [keyOf(it), { before: undefined, after: it }]),
  );
  for (const item of before)
    pairs.set(keyOf(item), { before: item, after: pairs.get(keyOf(item))?.after });
  return [...pairs.values()];
}

export function latest<T>({ before, after }: Pair<T>): T {
  return (after ?? before) as T;
}

export function statusOf({ before, after }: Pair<unknown>): Status {
  if (!before) return "added";
  return after ? "changed" : "removed";
}
