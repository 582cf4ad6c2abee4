import { toBytes } from "../bytes.ts";
import { type Catalog, distinctLayers, type Layer } from "../catalog/catalog.ts";
import { pacer } from "../give-way.ts";
import { formatBytes, limits } from "../limits.ts";
import { isError, type Problem, problemWith, SourceFile } from "../source-file.ts";
import { readTables, type Tables } from "../values/tables.ts";
import { checkEachRow, type FilledLayer, refuseTooManyRows, warnOfUnfilled } from "./each.ts";
import { renderedSize } from "./guest-size.ts";
import { isIgnored } from "./ignored.ts";
import { readImages } from "./images.ts";
import {
  badName,
  type Content,
  checkFiles,
  inNameOrder,
  isPlainName,
  type NamedContent,
  openLayer,
  sizeOfAll,
  startChecks,
  takeProblems,
} from "./layer.ts";
import { isCopy, leftoverCopy, refuseConflictMarkers } from "./leftovers.ts";
import { warnOfLostLayers } from "./lost-layers.ts";
import { gatherRows } from "./rows.ts";
import { checkCatalogTogether } from "./together.ts";
import { warnOfUnreached } from "./unreached.ts";

/** A catalog's files, by their paths within it, with forward slashes. */
export type CatalogFiles = ReadonlyMap<string, Content>;

export interface CheckResult {
  /** Present only when there is no error. */
  catalog?: Catalog;
  problems: Problem[];
  /**
   * The rows of layers with `each` that a slow validator should read: one for each shape of values.
   */
  samples?: Set<Layer>;
}

export async function checkCatalog(allFiles: CatalogFiles): Promise<CheckResult> {
  const files = [...allFiles].filter(([path]) => !isIgnored(path));
  if (sizeOfAll(files) > limits.catalogBytes) return { problems: [catalogTooLarge()] };
  const { folders, imageFile, valuesFile, problems } = sortIntoFolders(files);
  const listed = imageFile && !imageFile.failed ? readImages(imageFile) : [];
  const tables: Tables = valuesFile ? readTables(valuesFile) : new Map();
  problems.push(...takeProblems([imageFile, valuesFile]));
  if (folders.size > limits.layers) {
    return {
      problems: [
        problemWith(".", `the catalog has more than ${limits.layers} layers`, "join some"),
      ],
    };
  }

  const layers: Layer[] = [];
  const samples = new Set<Layer>();
  const manifests = new Map<string, { file: string; lines: Record<string, number> }>();
  const gathered = (...more: Problem[][]): Problem[] =>
    gatherRows(problems.concat(...more), layers);
  const checks = startChecks();
  const tooManyRows = refuseTooManyRows();
  const warnOfPlaceholders = warnOfUnfilled(tables);
  const pace = pacer();
  let loaded = 0;
  for (const [name, entries] of inNameOrder([...folders])) {
    const opened = openLayer(name, entries, tables);
    const { manifestFile } = opened;
    for (const problem of opened.problems) problems.push(problem);
    if (manifestFile)
      manifests.set(name, { file: manifestFile.source.path, lines: manifestFile.lines });
    const tooMany = tooManyRows(opened);
    if (tooMany) return { problems: gathered([tooMany]) };
    if (!manifestFile?.each) warnOfPlaceholders(opened);
    const results: AsyncIterable<FilledLayer> | FilledLayer[] = manifestFile?.each
      ? checkEachRow(opened, checks)
      : [await checkFiles(opened, checks)];
    for await (const { layer, problems: found, isSample } of results) {
      layers.push(layer);
      if (isSample) samples.add(layer);
      for (const problem of found) problems.push(problem);
      const size = loadedSize(layer);
      loaded += size;
      // The size is cached. Measuring it now shortens the check across layers, which cannot pause
      // for other requests as this loop does.
      if (!found.some(isError)) renderedSize(layer);
      await pace(size);
      if (loaded > limits.loadedBytes) return { problems: gathered([tooLargeToLoad(layer)]) };
    }
  }
  if (layers.length === 0) {
    const empty = problemWith(
      ".",
      "the catalog has no layers",
      "add a folder that holds a layer.yaml",
    );
    problems.push({ ...empty, severity: "warning" });
  }
  if (problems.some(isError)) return { problems: gathered() };

  const images = listed.map(({ image }) => image);
  const together = await checkCatalogTogether(checks, layers, images);
  if (together.some(isError)) return { problems: gathered(together) };
  const written = distinctLayers(layers);
  if (imageFile) warnOfLostLayers(imageFile, listed, written);
  const unreached = warnOfUnreached(written, images, ({ name }, field) => ({
    file: manifests.get(name)?.file ?? name,
    line: manifests.get(name)?.lines[field] ?? 1,
  }));
  // Sorting keeps the order of values.yaml out of the revision.
  const declared = inNameOrder([...tables]).map(([label, rows]) => ({
    label,
    rows: [...rows.keys()].sort(),
  }));
  return {
    catalog: { images, ...(declared.length > 0 && { tables: declared }), layers },
    problems: gathered(together, unreached, imageFile?.problems ?? []),
    samples,
  };
}

function tooLargeToLoad({ name, row }: Layer): Problem {
  const message = `once loaded, the catalog passes the limit of ${formatBytes(limits.loadedBytes)} of a broker's memory`;
  const fix = row
    ? "move what all rows share to a layer without each"
    : "use fewer aliases, or smaller layers";
  return problemWith(name, message, fix);
}

export function catalogTooLarge(): Problem {
  const message = `the catalog passes the limit of ${formatBytes(limits.catalogBytes)}`;
  return problemWith(".", message, "have the guest download large files, and check their hash");
}

/**
 * While it loads a layer, a broker holds the stored bytes and the parsed text. A text with any
 * character past Latin-1 takes two bytes for each of its characters.
 */
function loadedSize(layer: Layer): number {
  const json = JSON.stringify(layer);
  return toBytes(json).length + json.length * (/[\u0100-\uffff]/.test(json) ? 2 : 1);
}

function sortIntoFolders(files: NamedContent[]): {
  folders: Map<string, NamedContent[]>;
  imageFile: SourceFile | undefined;
  valuesFile: SourceFile | undefined;
  problems: Problem[];
} {
  const folders = new Map<string, NamedContent[]>();
  const topFiles = new Map<string, SourceFile>();
  const problems: Problem[] = [];
  for (const [path, content] of files) {
    const [folder = "", ...rest] = path.split("/");
    const role = /^(images|values)\.ya?ml$/i.exec(path)?.[1]?.toLowerCase();
    if (!isPlainName(folder)) {
      problems.push(badName(path));
    } else if (rest.length > 0) {
      const entries = folders.get(folder) ?? [];
      entries.push([rest.join("/"), content]);
      folders.set(folder, entries);
    } else if (role && !topFiles.has(role)) {
      topFiles.set(role, new SourceFile(path, content));
    } else {
      const fix =
        "remove it, or move it into a layer's folder; only one images.yaml and one values.yaml belong at the top";
      problems.push(problemWith(path, "this file is in no layer", fix));
    }
  }
  for (const file of topFiles.values()) refuseConflictMarkers(file);
  for (const copy of [...folders.keys()].filter((name) => isCopy(name, folders))) {
    problems.push(leftoverCopy(copy));
    folders.delete(copy);
  }
  return {
    folders,
    imageFile: topFiles.get("images"),
    valuesFile: topFiles.get("values"),
    problems,
  };
}
