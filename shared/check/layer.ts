import { toBytes } from "../bytes.ts";
import { type Image, type Layer, OPEN_MANIFEST } from "../catalog/catalog.ts";
import { formatBytes, limits } from "../limits.ts";
import { PROVISIONERS } from "../provisioners/all.ts";
import type { CheckedFile, LayerChecks } from "../provisioners/provisioner.ts";
import { type Problem, problemWith, SourceFile } from "../source-file.ts";
import type { Tables } from "../values/tables.ts";
import { checkGuestSize } from "./guest-size.ts";
import { isCopy, leftoverCopy, refuseConflictMarkers } from "./leftovers.ts";
import { type ManifestFile, readManifest } from "./manifest.ts";
import { checkForSecrets } from "./secrets.ts";

export type Content = Uint8Array | string;
export type NamedContent = [name: string, content: Content];

export interface CheckedLayer {
  layer: Layer;
  problems: Problem[];
}

/** A layer's folder, read as far as its layer.yaml. */
export interface OpenedLayer {
  name: string;
  manifestFile: ManifestFile | undefined;
  /** Its other files, by their names, in the order in which they apply. */
  files: [name: string, source: SourceFile][];
  problems: Problem[];
}

const MANIFEST = /^layer\.ya?ml$/i;

export function startChecks(): LayerChecks[] {
  return PROVISIONERS.map((it) => it.startCheck());
}

export function checkTogether(checks: LayerChecks[], layers: Layer[], images: Image[]): Problem[] {
  return [...checkGuestSize(layers), ...checks.flatMap((it) => it.checkTogether(layers, images))];
}

/**
 * Checks a layer that is in no catalog. An instance's is always private, and needs no layer.yaml.
 */
export async function checkLayer(
  name: string,
  entries: NamedContent[],
  { isInstance = false }: { isInstance?: boolean } = {},
): Promise<CheckedLayer> {
  const opened = openLayer(name, entries, undefined, isInstance);
  const { layer, problems } = await checkFiles(opened, startChecks(), isInstance);
  return { layer, problems: opened.problems.concat(problems) };
}

export function openLayer(
  name: string,
  entries: NamedContent[],
  tables: Tables | undefined,
  isInstance = false,
): OpenedLayer {
  const problems: Problem[] = [];
  const names = new Set(entries.map(([file]) => file));
  const accepted = entries.filter(([file]) => {
    if (!isPlainName(file)) problems.push(badName(`${name}/${file}`));
    else if (isCopy(file, names)) problems.push(leftoverCopy(`${name}/${file}`));
    else return true;
    return false;
  });
  const tooLarge = sizeOfAll(entries) > limits.layerBytes;
  if (tooLarge) problems.push(layerTooLarge(name));
  const sources = sourcesOf(name, tooLarge ? [] : inNameOrder(accepted));
  for (const [, source] of sources) refuseConflictMarkers(source);

  const [manifest, ...extraManifests] = sources.filter(([file]) => MANIFEST.test(file));
  for (const [, { path }] of extraManifests)
    problems.push(problemWith(path, "the layer has another layer.yaml", "keep one"));
  if (!manifest && !isInstance && !tooLarge) {
    const fix = "add it, with a match; an empty one applies the layer to every image";
    problems.push(problemWith(`${name}/layer.yaml`, "this layer has no layer.yaml", fix));
  }
  const files = sources.filter(([file]) => !MANIFEST.test(file));
  return { name, manifestFile: manifest && readManifest(manifest[1], tables), files, problems };
}

export function sourcesOf(layer: string, entries: NamedContent[]): OpenedLayer["files"] {
  const allowance = { bytes: limits.layerBytes };
  return entries.map(([file, content]) => [
    file,
    new SourceFile(`${layer}/${file}`, content, allowance),
  ]);
}

/** Checks and compiles a layer's files. The result leaves out the problems of `OpenedLayer`. */
export async function checkFiles(
  { name, manifestFile, files: sources }: OpenedLayer,
  checks: LayerChecks[],
  isInstance = false,
): Promise<CheckedLayer> {
  const files = sources.map(([file, source]) => checkFile(file, source));
  const configs = files.flatMap(({ config }) => (config ? [config] : []));
  const layer = {
    name,
    ...(manifestFile?.manifest ?? OPEN_MANIFEST),
    replace: manifestFile?.replaceIn(configs) ?? [],
    files: files.flatMap(({ compiled }) => compiled ?? []),
  };
  layer.private ||= isInstance;
  for (const check of checks) check.checkLayer?.(layer, files);
  if (!layer.private) for (const { source, tree } of files) await checkForSecrets(source, tree);
  return { layer, problems: takeProblems([manifestFile?.source, ...files.map((it) => it.source)]) };
}

/**
 * Returns the sources' problems in order of file and line, and removes them from the sources. The
 * checks across layers report to the same sources later, and must find only their own problems
 * there.
 */
export function takeProblems(sources: (SourceFile | undefined)[]): Problem[] {
  const faulty = sources.flatMap((it): [string, SourceFile][] =>
    it?.problems.length ? [[it.path, it]] : [],
  );
  return inNameOrder(faulty).flatMap(([, it]) =>
    it.problems.splice(0).sort((a, b) => a.line - b.line),
  );
}

export function checkFile(name: string, source: SourceFile): CheckedFile {
  if (source.failed) return { source };
  const provisioner = PROVISIONERS.findLast((it) => it.recognises(name, source.text));
  if (provisioner) return provisioner.checkFile(name, source);
  const [known] = PROVISIONERS.flatMap((it) => it.nameStranger(name, source.text) ?? []);
  const fix = known?.fix ?? PROVISIONERS.map(({ marking }) => marking).join(", or ");
  const what = known ? `: it is ${known.what}` : "";
  source.error(0, `this is not a kind of file that a layer can hold${what}`, fix);
  return { source };
}

export function sizeOfAll(entries: Iterable<NamedContent>): number {
  let size = 0;
  for (const [, content] of entries)
    size += (typeof content === "string" ? toBytes(content) : content).length;
  return size;
}

/** Sorts by the names' UTF-8 bytes. That order is the same everywhere, unlike a locale's. */
export function inNameOrder<T extends [string, unknown]>(entries: T[]): T[] {
  const keyed = entries.map((entry) => ({ entry, key: String.fromCharCode(...toBytes(entry[0])) }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ entry }) => entry);
}

export function isPlainName(name: string): boolean {
  return (
    /^[^./\\\p{Cc}\p{Cs}][^/\\\p{Cc}\p{Cs}]*$/u.test(name) &&
    toBytes(name).length <= limits.nameBytes
  );
}

export function badName(path: string): Problem {
  const fix = `keep files directly in the layer's folder, under printable names of up to ${limits.nameBytes} bytes`;
  return problemWith(
    JSON.stringify(path.slice(0, 512)).slice(1, -1),
    "a layer cannot hold this path",
    fix,
  );
}

export function layerTooLarge(name: string): Problem {
  const fix = "have the guest download large files, and check their hash";
  return problemWith(
    name,
    `these files pass the limit of ${formatBytes(limits.layerBytes)} for a layer`,
    fix,
  );
}
