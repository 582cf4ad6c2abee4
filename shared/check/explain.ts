import type { Catalog, Layer, Row } from "../catalog/catalog.ts";
import { refuseUndeclared } from "../catalog/declared.ts";
import { unmetCondition } from "../catalog/match.ts";
import { PROVISIONERS } from "../provisioners/all.ts";
import { LABEL_PREFIX, type Selector } from "../selector/selector.ts";

/** Why each layer applies or not. Each provisioner adds fields that say what it makes of them. */
export interface Explanation {
  /** A layer with `each` that applies has the `row` that filled it. */
  layers: { name: string; applies: boolean; reason?: string; row?: Row }[];
  /** The fields that the selector lacks, and with which more layers could apply. */
  lacking: string[];
  /** The provisioners' fields for a person: each heading, with its lines. */
  sections: Record<string, string[]>;
}

const MOST_NAMED = 12;

export function explain(
  catalog: Catalog,
  selector: Selector,
  includePrivate: boolean,
): Explanation {
  refuseUndeclared(catalog.tables ?? [])(selector);
  const applied: Layer[] = [];
  const layers: Explanation["layers"] = [];
  const lacking = new Set<string>();
  for (const [name, rows] of Map.groupBy(catalog.layers, (layer) => layer.name)) {
    const layer = rowFor(selector, rows);
    const reason = whyNot(layer, selector, includePrivate);
    if (!reason) applied.push(layer);
    if (includePrivate || !layer.private)
      for (const field of fieldsLacking(layer, selector)) lacking.add(field);
    layers.push({
      name,
      applies: !reason,
      ...(reason ? { reason } : layer.row && { row: layer.row }),
    });
  }
  const explanation: Explanation = { layers, lacking: [...lacking].sort(), sections: {} };
  for (const provisioner of PROVISIONERS) {
    const { sections, ...fields } = provisioner.explain(applied);
    Object.assign(explanation, fields);
    Object.assign(explanation.sections, sections);
  }
  return explanation;
}

/**
 * Picks the selector's row of a layer. If there is none, the result stands for all the rows, so
 * that its condition on their label names them all.
 */
function rowFor({ values }: Selector, rows: Layer[]): Layer {
  const first = rows[0] as Layer;
  if (!first.row) return first;
  const field = LABEL_PREFIX + first.row.label;
  const names = rows.map(({ row }) => row?.name ?? "");
  const match = first.match.map((it) => (it.field === field ? { field, anyOf: names } : it));
  return rows[names.indexOf(values.get(field) ?? "")] ?? { ...first, match };
}

/** Returns the fields that the layer needs and the selector lacks, unless another rules it out. */
function fieldsLacking(layer: Layer, selector: Selector): string[] {
  const { given = [], absent = [] } = Object.groupBy(layer.match, ({ field }) =>
    selector.values.has(field) ? "given" : "absent",
  );
  return unmetCondition({ ...layer, match: given }, selector) ? [] : absent.map((it) => it.field);
}

function whyNot(layer: Layer, selector: Selector, includePrivate: boolean): string | undefined {
  const unmet = unmetCondition(layer, selector);
  if (!unmet)
    return layer.private && !includePrivate ? "private: only for registered instances" : undefined;
  const actual = selector.values.get(unmet.field) ?? "not given";
  const { field, anyOf } = unmet;
  const named = anyOf.length > MOST_NAMED ? [anyOf[0], `one of ${anyOf.length - 1} others`] : anyOf;
  return `${field} must be ${named.join(" or ")}, and is ${actual}`;
}
