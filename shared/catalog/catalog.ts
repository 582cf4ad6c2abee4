import type { ReleaseRange } from "../selector/release.ts";

/** A checked catalog. It is stored as JSON, and the digest of that JSON is its revision. */
export interface Catalog {
  images: Image[];
  /** The tables of values.yaml, without their values. It is absent if there are none. */
  tables?: DeclaredLabel[] | undefined;
  /**
   * In the order in which they apply. A layer with `each` is here once for every row, already
   * filled, and with a last condition on that row. So one guest never gets two layers of one name.
   */
  layers: Layer[];
}

/** A label, and the only values that a selector may give it. */
export interface DeclaredLabel {
  label: string;
  rows: string[];
}

/** One row of a label's table. */
export interface Row {
  label: string;
  name: string;
}

export interface Image {
  name: string;
  os: string;
  release?: string | undefined;
  arch?: string | undefined;
  variant?: string | undefined;
  ids: string[];
}

/** What a layer's layer.yaml says. */
export interface Manifest {
  description?: string | undefined;
  match: Condition[];
  private: boolean;
  overridable: boolean;
  /** Paths of keys that this layer replaces instead of merging into. */
  replace: string[][];
}

/** What an empty layer.yaml means. */
export const OPEN_MANIFEST: Manifest = {
  match: [],
  private: false,
  overridable: false,
  replace: [],
};

export interface Layer extends Manifest {
  name: string;
  /** For a layer with `each`, the row whose values fill `files`. */
  row?: Row;
  files: LayerFile[];
  /** For a reader who may not see the files, their digest in their place. It is never stored. */
  withheld?: string;
}

/**
 * Holds when the selector's `field` is any of `anyOf`; for a release, when it is in any of
 * `ranges`.
 */
export interface Condition {
  field: string;
  anyOf: string[];
  ranges?: ReleaseRange[];
}

export interface LayerFile {
  name: string;
  kind: "cloud-config" | "script" | "boothook" | "ignition";
  /** A template, which the guest renders. */
  jinja?: true;
  /**
   * The file's text. A plain cloud-config is kept as the JSON of its `ValueMap`, so that serving
   * needs no YAML parser.
   */
  content: string;
}

/** Tells a layer from all others of its revision, even those that differ only in their row. */
export function idOf({ name, row }: Layer): string {
  // No name holds a line break.
  return row ? `${name}\n${row.name}` : name;
}

/** The layers as their author wrote them: of one with `each`, only its first row. */
export function distinctLayers(layers: Layer[]): Layer[] {
  return layers.filter((layer, index) => layer.name !== layers[index - 1]?.name);
}

/** A layer's conditions, less the one that ties a filled layer to its row. */
export function writtenMatch({ match, row }: Layer): Condition[] {
  return row ? match.slice(0, -1) : match;
}

export function pathOf(layer: Layer, file: LayerFile): string {
  return `${layer.name}/${file.name}`;
}

/** The files that pass `test`, in the order in which they apply, each named by its path. */
export function filesOf(layers: Layer[], test: (file: LayerFile) => boolean): LayerFile[] {
  return layers.flatMap((layer) =>
    layer.files.filter(test).map((file) => ({ ...file, name: pathOf(layer, file) })),
  );
}
