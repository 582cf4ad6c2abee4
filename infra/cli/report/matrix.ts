import { html } from "hono/html";
import { type Layer, writtenMatch } from "../../../shared/catalog/catalog.ts";
import { labelConditions } from "../../../shared/catalog/reach.ts";
import type { Status } from "../../../shared/diff/parts.ts";
import { LABEL_PREFIX } from "../../../shared/selector/selector.ts";
import { counted } from "../output.ts";
import type { Contents, Family } from "./contents.ts";

export type Html = ReturnType<typeof html>;

// A browser takes seconds to lay out a larger table.
const MOST_CELLS = 40_000;
const MARKS = { always: "Always", labels: "With labels", private: "Registered instances only" };

/**
 * Returns the table of layers against images. `statuses` has, by name, each layer that differs from
 * the channel's. If there are too many rows, layers that reach the same images share one.
 */
export function matrix({ columns, rows }: Contents, statuses: Map<string, Status>): Html {
  if (rows.size === 0) return html`<p class="none">No layer matches a listed image.</p>`;
  const mostRows = Math.ceil(MOST_CELLS / columns.size);
  const alike = Map.groupBy(rows, ([layer, reached]) =>
    rows.size > mostRows ? markOf(layer) + [...reached].map(({ id }) => id).join() : layer.name,
  );
  const shown = [...alike.values()].slice(0, mostRows);
  const cut = rows.size - shown.flat().length;
  return html`<ul class="legend">${Object.entries(MARKS).map(
    ([mark, meaning]) =>
      html`<li><span class="mark ${mark}" aria-hidden="true"></span> ${meaning}</li>`,
  )}</ul>
<div class="scroll" role="region" aria-labelledby="matrix" tabindex="0"><table>
<thead><tr><th scope="col">Layer</th>${Array.from(
    columns,
    ([{ name }, { id }]) => html`<th scope="col"><a href="#${id}">${name}</a></th>`,
  )}</tr></thead>
<tbody>${shown.map((entries) => row(entries, [...columns.values()], statuses))}</tbody>
</table></div>
${cut > 0 && html`<p class="notice">The table is full, and leaves out ${counted(cut, "layer")}.</p>`}`;
}

export function conditionsText(conditions: Layer["match"]): string {
  return conditions
    .map(({ field, anyOf }) => `${field.replace(LABEL_PREFIX, "")}=${anyOf.join("|")}`)
    .join(" ");
}

function row(
  entries: [Layer, Set<Family>][],
  columns: Family[],
  statuses: Map<string, Status>,
): Html {
  const [layer, reached] = entries[0] as [Layer, Set<Family>];
  const mark = markOf(layer);
  const cell = html`<td><span class="mark ${mark}" role="img" aria-label="${MARKS[mark]}"></span></td>`;
  const own = conditionsText(labelConditions({ ...layer, match: writtenMatch(layer) }));
  const labels = [own, layer.row && `each ${layer.row.label}`].filter(Boolean).join(" ");
  const status = statuses.get(layer.name);
  const head =
    entries.length > 1
      ? html`<details><summary>${counted(entries.length, "layer")}</summary>${entries.map(([{ name }]) => name).join(", ")}</details>`
      : html`<code>${layer.name}</code> ${labels && html`<span class="tag">${labels}</span>`} ${status && html`<span class="tag changed">${status}</span>`}<small>${layer.description}</small>`;
  return html`<tr><th scope="row">${head}</th>${columns.map((it) => (reached.has(it) ? cell : html`<td></td>`))}</tr>\n`;
}

function markOf(layer: Layer): keyof typeof MARKS {
  if (layer.private) return "private";
  return labelConditions(layer).length > 0 ? "labels" : "always";
}
