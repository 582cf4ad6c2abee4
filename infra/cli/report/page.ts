import { html, raw } from "hono/html";
import type { Revision } from "../../../functions/client/types.ts";
import { distinctLayers, type Image } from "../../../shared/catalog/catalog.ts";
import type { Hunk } from "../../../shared/diff/lines.ts";
import type { ReadablePart } from "../../../shared/provisioners/provisioner.ts";
import { readText } from "../../files.ts";
import { packageFile } from "../../package-files.ts";
import type { ChannelDiff } from "../channel/diff.ts";
import { affectedImages, hunkHeading, overviewOf, sectionsOf } from "../channel/diff-text.ts";
import type { ChannelHealth } from "../channel/health.ts";
import { counted, pairsText, shortRevision, visible } from "../output.ts";
import { type Contents, contentsOf, type Family, type Variant } from "./contents.ts";
import { healthCards, platformFailures } from "./health.ts";
import { conditionsText, type Html, matrix } from "./matrix.ts";

// With more sections of changes than this, all of them start closed.
const MOST_OPEN = 20;

export async function reportPage(
  catalog: Revision,
  diff: ChannelDiff | undefined,
  health: ChannelHealth[] | undefined,
  showsPrivate: boolean,
): Promise<string> {
  const contents = contentsOf(catalog);
  const bare = catalog.images.filter((image) => contents.columns.get(image)?.layers.length === 0);
  const revision = shortRevision(catalog.revision);
  const page = html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Bootseal report for ${revision}</title>
<style>${raw(await readText(packageFile("infra/cli/report/report.css")))}</style>
</head>
<body>
<header>
<h1>Bootseal report</h1>
<p>Revision <code>${revision}</code>${diff && html`, against the channel <code>${diff.channel}</code>`}</p>
${showsPrivate && html`<p class="notice">This page holds private content. Do not share it.</p>`}
<nav aria-label="Sections">
${tile("matrix", distinctLayers(catalog.layers).length, "Layers")}
${tile("documents", catalog.images.length, "Images")}
${diff && tile("changes", affectedImages(diff).length, "Images affected")}
${health && tile("health", platformFailures(health), "Platform failures", true)}
${tile("unmatched", contents.unmatched.length, "Unmatched layers", true)}
${tile("bare", bare.length, "Images that get nothing", true)}
</nav>
</header>
<main>
<section><h2 id="matrix">Images and layers</h2>${matrix(contents, new Map(diff?.layers.map(({ name, status }) => [name, status])))}</section>
${diff && html`<section><h2 id="changes">Changes</h2>${changes(diff)}</section>`}
${health && html`<section><h2 id="health">Health of the channels</h2>${healthCards(health)}</section>`}
<div class="pair">
<section><h2 id="unmatched">Layers that match no image</h2>${unmatchedList(contents)}</section>
<section><h2 id="bare">Images that get nothing</h2>${bareList(bare)}</section>
</div>
<section><h2 id="documents">Rendered documents</h2>
${catalog.images.length === 0 && html`<p class="none">List the images on offer in images.yaml to see what each gets.</p>`}
${contents.families.map(documents)}</section>
</main>
</body>
</html>
`;
  return String(await page);
}

function tile(id: string, count: number, label: string, warns = false): Html {
  return html`<a href="#${id}" class="${warns && count > 0 && "warns"}"><strong>${count}</strong> ${label}</a>`;
}

function changes(diff: ChannelDiff): Html {
  const sections = sectionsOf(diff);
  return html`${overviewOf(diff).map((line) => html`<p>${line}</p>`)}${sections.map(
    ({ headings, parts }) =>
      html`<details class="card" ${sections.length <= MOST_OPEN && "open"}><summary>${headings.join("; ")}</summary>${parts.map(
        ({ title, hunks }) =>
          html`<figure><figcaption>${title}</figcaption>${hunks.map(hunkBlock)}</figure>`,
      )}</details>\n`,
  )}`;
}

function hunkBlock(hunk: Hunk): Html {
  const lines = hunk.lines.map(visible).map((line) => {
    if (line.startsWith("+")) return html`<ins>${line}</ins>`;
    return line.startsWith("-") ? html`<del>${line}</del>` : html`<span>${line}</span>`;
  });
  return html`<pre class="hunk">${hunk.within.length > 0 && html`<span class="within">${visible(hunkHeading(hunk))}</span>`}${lines}</pre>`;
}

function unmatchedList({ unmatched }: Contents): Html {
  return list(
    unmatched.map(
      ({ name, match }) => html`<code>${name}</code> <small>${conditionsText(match)}</small>`,
    ),
    "Every layer matches a listed image.",
  );
}

function bareList(images: Image[]): Html {
  return list(
    images.map(({ name }) => html`<code>${name}</code> <small>no layer matches it</small>`),
    "Every listed image can get a layer.",
  );
}

function list(items: Html[], otherwise: string): Html {
  if (items.length === 0) return html`<p class="none">${otherwise}</p>`;
  return html`<ul class="gaps">${items.map((item) => html`<li>${item}</li>`)}</ul>`;
}

function documents({ id, images, layers, parts, variants, shortened }: Family): Html {
  // A link to something inside a closed details element opens it.
  return html`<details class="card"><summary>${images.map(({ name }) => name).join(", ")} <small>${counted(layers.length, "layer")}</small></summary>
<div id="${id}">${parts.map(partBlock)}
${parts.length === 0 && !shortened && html`<p class="none">Without labels, the image routes serve empty documents.</p>`}
${variants.map(variantBlock)}
${shortened && html`<p class="notice">The page has no room for all of these documents. <code>bootseal render</code> prints any of them.</p>`}
</div></details>\n`;
}

function variantBlock({ labels, instance, parts, dropped }: Variant): Html {
  const title = [
    instance && "as a registered instance",
    pairsText(labels) && `with ${pairsText(labels)}`,
  ];
  return html`<details><summary>What differs ${title.filter(Boolean).join(" ")}</summary>${parts.map(partBlock)}
${dropped.length > 0 && html`<p>No longer served: ${dropped.join(", ")}</p>`}
${parts.length + dropped.length === 0 && html`<p class="none">Nothing.</p>`}</details>`;
}

function partBlock({ name, kind, text, withheld }: ReadablePart): Html {
  const body = withheld
    ? html`<p class="none">Withheld. <code>--private</code> includes it.</p>`
    : html`<pre>${text.split("\n").map(visible).join("\n")}</pre>`;
  return html`<figure><figcaption>${name} <span class="tag">${kind}</span></figcaption>${body}</figure>`;
}
