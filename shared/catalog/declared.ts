import { closest } from "fastest-levenshtein";
import { BootsealError, quoted } from "../errors.ts";
import { LABEL_PREFIX, type Selector } from "../selector/selector.ts";
import type { DeclaredLabel } from "./catalog.ts";

/**
 * Makes a function that refuses a selector whose label is no row of that label's table. Such a guest
 * would otherwise boot without every layer that has `each`.
 */
export function refuseUndeclared(tables: DeclaredLabel[]): (selector: Selector) => void {
  const faultIn = findUndeclared(tables);
  return ({ values }) => {
    const fault = faultIn(values);
    if (fault) throw new BootsealError("invalid-selector", fault);
  };
}

/** Makes a function that describes the first label that is no row of its table, if there is one. */
export function findUndeclared(
  tables: DeclaredLabel[],
): (values: Selector["values"]) => string | undefined {
  const byField = new Map(
    tables.map((table) => [LABEL_PREFIX + table.label, { ...table, known: new Set(table.rows) }]),
  );
  return (values) => {
    for (const [field, value] of values) {
      const table = byField.get(field);
      if (table && !table.known.has(value))
        return `the catalog has no ${table.label} ${quoted(value)}; ${nearestRow(value, table.rows)}`;
    }
    return undefined;
  };
}

export function nearestRow(value: string, rows: string[]): string {
  return `the nearest is ${quoted(closest(value, rows))}`;
}
