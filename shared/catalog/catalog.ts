import type { ReleaseRange } from "../selector/release.ts";

/** A checked catalog. It is stored as JSON, and the digest of that JSON is its revision. */
export interface Catalog {
  images: Image[];
  /** In the order in which they apply. */
  layers: Layer[];
}

export interface Image {
  name: string;
  os: string;
  release?: string | undefined;
  arch?: string | undefined;
  variant?: string | undefined;
  ids: string[];
}

export interface Layer {
  name: string;
  description?: string | undefined;
  match: Condition[];
  private: boolean;
  overridable: boolean;
  /** Paths of keys that this layer replaces instead of merging into. */
  replace: string[][];
  files: LayerFile[];
  /** The digest of the files, in their place, for a reader who may not see them. Never stored. */
  withheld?: string;
}

/** Holds when the selector's `field` is any of `anyOf`; for a release, when it is in any of `ranges`. */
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
  /** The file's text; for plain cloud-config, the JSON of its `ValueMap`, so that loading stays cheap. */
  content: string;
}

export function isPlainConfig(file: LayerFile): boolean {
  return file.kind === "cloud-config" && !file.jinja;
}

export function pathOf(layer: Layer, file: LayerFile): string {
  return `${layer.name}/${file.name}`;
}
