import type { Image, Layer, LayerFile } from "../catalog/catalog.ts";
import type { Problem, SourceFile } from "../source-file.ts";
import type { YamlNode } from "../yaml/read.ts";
import type { ValueMap } from "../yaml/value.ts";
import type { Identity } from "./identity.ts";

/**
 * What a set of layers renders to, with one field for each provisioner. Replies and seeds hold it.
 */
export interface PlatformData {
  "vendor-data": string;
  ignition: { name: string; config: string }[];
}

/**
 * The part of a provisioner that a guest's request needs. It stands apart so that a cold start
 * loads no parser and no check.
 */
export interface Renderer {
  /**
   * Its field of `PlatformData`. Its route, its part of a seed and its `--format` have this name.
   */
  document: keyof PlatformData;
  contentType: string;
  owns(file: LayerFile): boolean;
  /** `identity` is given when the layers are an instance's. */
  renderLayers(layers: Layer[], identity?: Identity): Partial<PlatformData>;
  /** Whether the stock program gets the tenant's user-data inside this document. */
  holdsUserData: boolean;
  /** What the stock program fetches. `userData` is the tenant's, in base64. */
  toDocument(data: PlatformData, userData?: string | null): string | Promise<string>;
}

/** A program that sets up a guest at its first boot, and all that Bootseal knows of its formats. */
export interface Provisioner extends Renderer {
  /** Advice on how to mark a file as this provisioner's, for when no provisioner recognises one. */
  marking: string;
  /** Says what an unrecognised file is, if it is of a related kind, such as a Butane config. */
  nameStranger(name: string, text: string): Stranger | undefined;
  recognises(name: string, text: string): boolean;
  checkFile(name: string, source: SourceFile): CheckedFile;
  /** Starts the checks that span files, for one catalog or one instance. */
  startCheck(): LayerChecks;
  validators: Validator[];
  /** The most bytes that a layer can add to a reply. */
  sizeOf(layer: Layer): number;
  /** An instance's record becomes a layer. This returns the provisioner's part of that layer. */
  renderIdentity(identity: Identity): Pick<Layer, "files" | "replace">;
  /** Lays out what the layers render to. A part keeps its name when other parts come and go. */
  describe(layers: Layer[]): ReadablePart[];
  /** Lays out its rendered document, for when the layers are not at hand. */
  describeDocument(data: PlatformData): ReadablePart[];
  /** Lays out a compiled file. */
  describeFile(file: LayerFile): string;
  /** What a layer sets that another layer could override. */
  claimsOf(layer: Layer): Claim[];
  /**
   * Returns its fields of `bootseal explain --json`. `sections` has the same facts for a person.
   */
  explain(layers: Layer[]): { sections: Record<string, string[]>; [field: string]: unknown };
}

/** What a file that a layer cannot hold is, and what to do with it. */
export interface Stranger {
  what: string;
  fix: string;
}

export interface CheckedFile {
  source: SourceFile;
  /** The file as a revision stores it. It is absent if the file's kind could not be told. */
  compiled?: LayerFile;
  /** The parsed file, in which the check looks for secrets. */
  tree?: YamlNode | undefined;
  /** The values that layer.yaml's `replace` can name. */
  config?: ValueMap;
}

export interface LayerChecks {
  /** Reports to each file's source what is wrong only within this layer. */
  checkLayer?(layer: Layer, files: CheckedFile[]): void;
  /** Returns what is wrong only once layers meet. It is called last, if no layer has an error. */
  checkTogether(layers: Layer[], images: Image[]): Problem[];
}

/** An outside program that `bootseal check` also runs, where it is installed. */
export interface Validator {
  name: string;
  /**
   * The commands that can start it. The first that is installed is run, with file names as further
   * arguments. A command exits with 127 if something that it needs is not installed.
   */
  commands: [string, ...string[]][];
  /** It takes many files at once, and starts each line of its output with a name and a colon. */
  takesMany?: true;
  /**
   * It checks only syntax, so its errors hold for any image, and stop `publish` and `serve` too.
   */
  isSyntaxOnly?: true;
  subjectsOf(layer: Layer): Subject[];
}

/** A text for a validator, made from a compiled layer. */
export interface Subject {
  text: string;
  /** Returns the fault that a line of the validator's output names, if it names one. */
  read(line: string): Finding | undefined;
}

export interface Finding extends Pick<Problem, "severity" | "message" | "fix"> {
  /** The layer's file that is at fault. */
  name: string;
  /** Finds the place in that file, as its author wrote it. */
  offsetIn(source: string): number;
}

/** A part of what a guest gets, or a file of a layer, laid out for a person. */
export interface ReadablePart {
  name: string;
  kind: string;
  text: string;
  /** The part is private. Its `text` then serves only for comparing, and is never shown. */
  withheld?: true;
}

/** What a layer puts at a path. Two maps merge and two lists join, but any other two compete. */
export type Claim = [path: string, shape: "map" | "list" | "whole"];
