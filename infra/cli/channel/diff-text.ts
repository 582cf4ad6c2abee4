import type {
  CatalogDiff,
  FileChange,
  ImageChange,
  LayerChange,
} from "../../../shared/diff/diff.ts";
import type { Group, Target } from "../../../shared/diff/effects.ts";
import type { Labels } from "../../../shared/diff/label-sets.ts";
import type { Hunk } from "../../../shared/diff/lines.ts";
import type { TableChange } from "../../../shared/diff/tables.ts";
import { counted, pairsText, shortRevision, visible } from "../output.ts";
import type { ChannelDiff } from "./diff.ts";

/**
 * A heading with changes under it. The terminal and the report each lay these out in their own way.
 */
export interface Section {
  headings: string[];
  parts: { title: string; hunks: Hunk[] }[];
}

const MOST_NAMES = 12;
const MOST_SUMMARY_LINES = 20;
const AUDIENCES = {
  all: "",
  instances: " (registered instances only)",
  "image-routes": " (image routes only)",
};
const EFFECTS = {
  compared: "",
  unlisted: "; no listed image gets it",
  skipped: "; its labels were not tried",
};

export function diffText(diff: ChannelDiff): string[] {
  const body = sectionsOf(diff).flatMap(({ headings, parts }) => [
    "",
    ...headings,
    ...parts.flatMap(({ title, hunks }) => [`  ${title}`, ...hunks.flatMap(hunkText)]),
  ]);
  return [...overviewOf(diff), ...body];
}

/** Lists what changed and which images get it, without the changed lines themselves. */
export function summaryText(diff: ChannelDiff): string[] {
  const lists = [
    diff.images.map(imageHeading),
    diff.tables.map(tableHeading),
    diff.layers.map(layerHeading),
    diff.groups.map(
      (group) => `${groupHeadings(group).join("; ")}: ${listed(group.parts.map(partTitle))}`,
    ),
  ];
  const shortened = lists.flatMap((lines) => firstOf(lines, MOST_SUMMARY_LINES));
  return [...overviewOf(diff), ...shortened.map((line) => `  ${line}`)];
}

export function overviewOf(diff: ChannelDiff): string[] {
  const { channel, from, to, layers, listedImages } = diff;
  if (!diff.changed) return [`No change: ${channel} already serves ${shortRevision(to)}.`];
  const start = from
    ? `${channel} serves ${shortRevision(from)}`
    : `There is no channel ${channel} yet`;
  const reach =
    listedImages > 0
      ? `, and what ${affectedImages(diff).length} of ${counted(listedImages, "image")} get`
      : "";
  const lines = [
    `${start}. Revision ${shortRevision(to)} changes ${counted(layers.length, "layer")}${reach}.`,
  ];
  if (listedImages === 0)
    lines.push("No images.yaml lists any image, so only the layers are compared.");
  if (from && layers.length + diff.images.length + diff.tables.length === 0)
    lines.push("Only the order of images.yaml differs.");
  if (!diff.complete)
    lines.push("There are too many label sets to try them all: more guests may be affected.");
  return lines;
}

export function affectedImages({ groups }: CatalogDiff): string[] {
  return [...new Set(groups.flatMap(({ targets }) => targets.flatMap(({ images }) => images)))];
}

export function sectionsOf({ images, tables, layers, groups }: CatalogDiff): Section[] {
  const section = (headings: string[], parts: FileChange[]): Section => ({
    headings,
    parts: parts.map((part) => ({ title: partTitle(part), hunks: part.hunks })),
  });
  // A group is a set of images that see the same change. A file's changed lines are shown under the
  // groups, so they appear under the layer only if no group can show them.
  const ownLines = ({ effect, files }: LayerChange): FileChange[] =>
    effect === "compared" && groups.length > 0 ? withoutLines(files) : files;
  return [
    ...images.map((it) => ({
      headings: [imageHeading(it)],
      parts: [{ title: "images.yaml", hunks: it.hunks }],
    })),
    ...tables.map((table) => section([tableHeading(table)], [])),
    ...layers.map((layer) => section([layerHeading(layer)], ownLines(layer))),
    ...groups.map((group) => section(groupHeadings(group), group.parts)),
  ];
}

/** Drops the changed lines, and lists each file once, with every row that it changes for. */
function withoutLines(files: FileChange[]): FileChange[] {
  const alike = Map.groupBy(files, ({ name, kind, status }) => [name, kind, status].join("\n"));
  return Array.from(alike.values(), (changes) => {
    const file = changes[0] as FileChange;
    return file.kind === "layer"
      ? file
      : { ...file, hunks: [], rows: changes.flatMap(({ rows = [] }) => rows) };
  });
}

/** Names the keys that lead to a change, without the punctuation of YAML or JSON. */
export function hunkHeading({ within }: Hunk): string {
  const keys = within
    .filter((line) => line !== "{" && line !== "[")
    .map((line) => /^"(.*)": [{[]$/.exec(line)?.[1] ?? line.replace(/^- |:(?: \|-?)?$/g, ""));
  return `@@ ${keys.join(" > ")}`.trim();
}

function hunkText(hunk: Hunk): string[] {
  return [hunkHeading(hunk), ...hunk.lines].map((line) => `    ${visible(line)}`);
}

function imageHeading({ name, status, layers }: ImageChange): string {
  return `Image ${name} ${status}${layers ? `; it can get ${listed(layers) || "no layer"}` : ""}`;
}

function tableHeading({ label, status, added, removed }: TableChange): string {
  if (status === "added")
    return `Table ${label} added: from now on, any ${label} but ${listed(added)} is refused`;
  if (status === "removed") return `Table ${label} removed: from now on, any ${label} is accepted`;
  const changes = [
    added.length > 0 && `gains ${listed(added)}`,
    removed.length > 0 && `loses ${listed(removed)}, whose requests and records are then refused`,
  ];
  return `Table ${label} ${changes.filter(Boolean).join(", and ")}`;
}

function layerHeading({ name, status, effect }: LayerChange): string {
  return `Layer ${name} ${status}${EFFECTS[effect]}`;
}

function groupHeadings({ targets, audience }: Group): string[] {
  return firstOf(
    targets.map((target) => `For ${targetText(target)}${AUDIENCES[audience]}`),
    MOST_NAMES,
  );
}

function targetText({ images, labelSets, except }: Target): string {
  const anyOf = (sets: Labels[]): string =>
    firstOf(
      sets.map((it) => pairsText(it) || "any labels"),
      MOST_NAMES,
    ).join(" or ");
  return `${listed(images)} with ${anyOf(labelSets)}${except.length > 0 ? `, except ${anyOf(except)}` : ""}`;
}

function partTitle({ name, kind, status, withheld, rows = [] }: FileChange): string {
  const title = `${name} ${status} (${kind}${withheld ? ", content withheld" : ""})`;
  return rows.length > 0 ? `${title} for ${listed(rows)}` : title;
}

function listed(names: string[]): string {
  return firstOf(names, MOST_NAMES).join(", ");
}

function firstOf(items: string[], most: number): string[] {
  return items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items;
}
