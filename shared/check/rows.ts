import type { Layer, Row } from "../catalog/catalog.ts";
import { firstFew } from "../first-few.ts";
import { remembered } from "../remembered.ts";
import type { Problem } from "../source-file.ts";

const MOST_NAMED = 3;

/**
 * The checks know nothing of rows, and tell layers apart by name. So while it is checked, each row
 * of a layer goes by a name of its own, and `gatherRows` then reads the row back from a problem's
 * path.
 */
export function nameForRow(name: string, row: Row | undefined): string {
  return row ? `${name}[${row.label}=${row.name}]` : name;
}

export function namedForRow(layer: Layer): Layer {
  return layer.row ? { ...layer, name: nameForRow(layer.name, layer.row) } : layer;
}

/**
 * Gives each problem its real path, and makes one problem of those that differ only in their row.
 */
export function gatherRows(problems: Problem[], layers: Layer[]): Problem[] {
  const filled = new Map(layers.filter(({ row }) => row).map((it) => [namedForRow(it).name, it]));
  if (filled.size === 0) return problems;
  const gathered = new Map<string, { problem: Problem; label?: string; rows: Set<string> }>();
  for (const { file: path, ...rest } of problems) {
    const folder = filled.has(path) ? path : path.slice(0, path.lastIndexOf("/"));
    const { name = folder, row } = filled.get(folder) ?? {};
    const problem = { ...rest, file: name + path.slice(folder.length) };
    const key = [problem.file, problem.line, problem.message].join("\n");
    const entry = remembered(gathered, key, () => ({ problem, rows: new Set<string>() }));
    if (!row) continue;
    entry.label = row.label;
    entry.rows.add(row.name);
  }
  return Array.from(gathered.values(), ({ problem, label, rows: names }) => {
    if (!label) return problem;
    const rows = [...names];
    const message = `for ${label} ${firstFew(rows, MOST_NAMED)}: ${problem.message}`;
    return { ...problem, message, rows };
  });
}
