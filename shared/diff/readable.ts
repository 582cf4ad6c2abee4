import { type Image, type Layer, pathOf, writtenMatch } from "../catalog/catalog.ts";
import { PROVISIONERS } from "../provisioners/all.ts";
import type { PlatformData, ReadablePart } from "../provisioners/provisioner.ts";
import { unspell } from "../yaml/spelling.ts";
import { readableYaml } from "../yaml/unfold.ts";
import { toValueMap } from "../yaml/value.ts";

/** Lays out for a person what these layers render to. */
export function renderReadable(layers: Layer[]): ReadablePart[] {
  const open = layers.filter((layer) => !layer.withheld);
  return [
    ...PROVISIONERS.flatMap((it) => it.describe(open)),
    ...layers.filter((layer) => layer.withheld).map(withheldPart),
  ];
}

/** Lays out one document of a reply or a seed. */
export function readableDocument(data: PlatformData, document: keyof PlatformData): ReadablePart[] {
  return PROVISIONERS.find((it) => it.document === document)?.describeDocument(data) ?? [];
}

/** Lays out a layer's own files as they were compiled, and so without YAML's comments. */
export function readableFiles(layer: Layer): ReadablePart[] {
  if (layer.withheld) return [{ ...withheldPart(layer), text: layer.withheld }];
  return layer.files.map((file) => ({
    name: pathOf(layer, file),
    kind: file.kind,
    text: PROVISIONERS.find((it) => it.owns(file))?.describeFile(file) ?? file.content,
  }));
}

export function readableManifest(layer: Layer): ReadablePart {
  const conditions = writtenMatch(layer).map(({ field, anyOf }) => [field, anyOf.join(" or ")]);
  const manifest = {
    description: layer.description,
    match: conditions.length > 0 ? Object.fromEntries(conditions) : undefined,
    each: layer.row?.label,
    private: layer.private || undefined,
    overridable: layer.overridable || undefined,
    replace:
      layer.replace.length > 0
        ? layer.replace.map((path) => path.map(unspell).join("."))
        : undefined,
  };
  return {
    name: `${layer.name}/layer.yaml`,
    kind: "layer",
    text: readableYaml(toValueMap(manifest)),
  };
}

export function readableImage({ name, ids, ...selector }: Image): ReadablePart {
  const text = readableYaml(toValueMap({ ...selector, ids: ids.length > 0 ? ids : undefined }));
  return { name, kind: "image", text };
}

function withheldPart({ name, withheld, replace, overridable }: Layer): ReadablePart {
  return {
    name,
    kind: "private layer",
    text: JSON.stringify([withheld, replace, overridable]),
    withheld: true,
  };
}
