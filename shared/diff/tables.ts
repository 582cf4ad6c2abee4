import type { DeclaredLabel } from "../catalog/catalog.ts";
import { latest, pairUp, type Status, statusOf } from "./parts.ts";

/** A change in the rows of a table, and so in the values that its label may have. */
export interface TableChange {
  label: string;
  status: Status;
  added: string[];
  removed: string[];
}

export function tableChanges(from: DeclaredLabel[] = [], to: DeclaredLabel[] = []): TableChange[] {
  return pairUp(from, to, ({ label }) => label)
    .map((pair) => {
      const [was, is] = [new Set(pair.before?.rows), new Set(pair.after?.rows)];
      const [added, removed] = [[...is.difference(was)], [...was.difference(is)]];
      return { label: latest(pair).label, status: statusOf(pair), added, removed };
    })
    .filter(({ added, removed }) => added.length + removed.length > 0);
}
