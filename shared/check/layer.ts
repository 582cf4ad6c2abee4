import { toBytes } from "../bytes.ts";
import { type Image, type Layer, OPEN_MANIFEST } from "../catalog/catalog.ts";
import { formatBytes, limits } from "../limits.ts";
import { PROVISIONERS } from "../provisioners/all.ts";
import type { CheckedFile, LayerChecks } from "../provisioners/provisioner.ts";
import { type Problem, problemWith, SourceFile } from "../source-file.ts";
import { checkGuestSize } from "./guest-size.ts";
import { readManifest } from "./manifest.ts";
import { checkForSecrets } from "./secrets.ts";

export type Content = Uint8Array | string;
export type NamedContent = [name: string, content: Content];

export interface CheckedLayer {
  layer: Layer;
  problems: Problem[];
}

const MANIFEST = /^layer\.ya?ml$/i;
const BACKUP = /(?:~|\.(?:bak|orig|rej))$/i;

export function startChecks(): LayerChecks[] {
  return PROVISIONERS.map((it) => it.startCheck());
}

export function checkTogether(checks: LayerChecks[], layers: Layer[], images: Image[]): Problem[] {
  return [...checkGuestSize(layers), ...checks.flatMap((it) => it.checkTogether(layers, images))];
}

/** An instance's own files are always private, and need no layer.yaml. */
export async function checkLayer(
  name: string,
  entries: NamedContent[],
  {
    isInstance = false,
    checks = startChecks(),
  }: { isInstance?: boolean; checks?: LayerChecks[] } = {},
): Promise<CheckedLayer> {
  const problems: Problem[] = [];
  const accepted = entries.filter(([file]) => {
    if (!isPlainName(file)) problems.push(badName(`${name}/${file}`));
    return isPlainName(file);
  });
  const tooLarge = sizeOfAll(entries) > limits.layerBytes;
  if (tooLarge) problems.push(layerTooLarge(name));
  const allowance = { bytes: limits.layerBytes };
  const sources = (tooLarge ? [] : inNameOrder(accepted)).map(([file, content]) => ({
    file,
    source: new SourceFile(`${name}/${file}`, content, allowance),
  }));

  const [manifestFile, ...extraManifests] = sources.filter(({ file }) => MANIFEST.test(file));
  for (const { source } of extraManifests)
    source.error(0, "the layer has another layer.yaml", "keep one");
  if (!manifestFile && !isInstance && !tooLarge) {
    const fix = "add it, with a match; an empty one applies the layer to every image";
    problems.push(problemWith(`${name}/layer.yaml`, "this layer has no layer.yaml", fix));
  }
  const files = sources
    .filter(({ file }) => !MANIFEST.test(file))
    .map((it) => checkFile(it.file, it.source));
  const configs = files.flatMap(({ config }) => (config ? [config] : []));
  const manifest = manifestFile ? readManifest(manifestFile.source, configs) : { ...OPEN_MANIFEST };
  manifest.private ||= isInstance;
  const layer = { name, ...manifest, files: files.flatMap(({ compiled }) => compiled ?? []) };
  for (const check of checks) check.checkLayer?.(layer, files);
  if (!layer.private) for (const { source, tree } of files) await checkForSecrets(source, tree);

  // They are taken out of the sources, to which the checks across layers may add more.
  const found = sources.flatMap(({ source }) =>
    source.problems.splice(0).sort((a, b) => a.line - b.line),
  );
  return { layer, problems: problems.concat(found) };
}

function checkFile(name: string, source: SourceFile): CheckedFile {
  if (BACKUP.test(name)) {
    const message = "this looks like a backup, which would run beside the real file";
    source.error(0, message, "remove or rename it");
  }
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

function layerTooLarge(name: string): Problem {
  const fix = "have the guest download large files, and check their hash";
  return problemWith(
    name,
    `these files pass the limit of ${formatBytes(limits.layerBytes)} for a layer`,
    fix,
  );
}
