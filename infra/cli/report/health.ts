import { html } from "hono/html";
import {
  type ChannelHealth,
  HEALTH_COLUMNS,
  type HealthText,
  healthText,
  STEPS_HEADING,
} from "../channel/health.ts";
import type { Html } from "./matrix.ts";

/** Counts the instances with a failed platform step. A revision on two channels counts once. */
export function platformFailures(channels: ChannelHealth[]): number {
  const byRevision = new Map(
    channels.flatMap((it) => ("error" in it ? [] : [[it.revision, it.platformFailed]])),
  );
  return byRevision.values().reduce((sum, count) => sum + count, 0);
}

export function healthCards(channels: ChannelHealth[]): Html {
  if (channels.length === 0) return html`<p class="none">Nothing is published yet.</p>`;
  return html`${channels.map(healthText).map(card)}`;
}

function card({ heading, rows, steps }: HealthText): Html {
  if (rows.length === 0) return html`<p class="none">${heading}</p>\n`;
  const stepItems = steps.map(
    ({ step, where }) => html`<li><code class="step">${step}</code> <small>${where}</small></li>`,
  );
  return html`<details class="card health" open><summary>${heading}</summary>
<div class="scroll" tabindex="0" role="region" aria-label="${heading}"><table>
<thead><tr>${HEALTH_COLUMNS.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
<tbody>${rows.map(imageRow)}</tbody>
</table></div>
${steps.length > 0 && html`<p>${STEPS_HEADING}</p><ul>${stepItems}</ul>`}</details>\n`;
}

function imageRow([image, ...counts]: string[]): Html {
  return html`<tr><th scope="row">${image}</th>${counts.map((count) => html`<td>${count}</td>`)}</tr>`;
}
