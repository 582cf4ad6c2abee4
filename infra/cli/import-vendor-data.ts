import { join } from "node:path";
import { failed, messageOf } from "../../shared/errors.ts";
import { limits } from "../../shared/limits.ts";
import { refuse } from "../../shared/sources/input.ts";
import { draftLayer, LAYER_NAME } from "../../shared/sources/vendor-data/layer.ts";
import { splitVendorData } from "../../shared/sources/vendor-data/split.ts";
import { readBytes } from "../files.ts";
import { counted, say } from "./output.ts";

const ACCOUNT = "IMPORT.md";

export interface ImportedLayer {
  /** The layer's files, by their paths in a catalog. */
  files: Map<string, string>;
  /**
   * Prints how the layer, now in the folder `catalog`, differs from the original and how to open it.
   * Then throws if the layer lacks something that the original did.
   */
  report(catalog: string): void;
}

/** Makes a private layer that does what the vendor-data at `path` did. */
export async function layerFromVendorData(path: string): Promise<ImportedLayer> {
  const refuseImport = (reason: string): never => refuse(`cannot import ${path}: ${reason}`);
  const vendorData = await splitVendorData(await readBytes(path, limits.catalogBytes)).catch(
    (error) => refuseImport(messageOf(error)),
  );
  const { draft, manifest } = await draftLayer(vendorData);
  const { gaps, notes } = draft;
  if (draft.files.size === 0) {
    const reason = "it has no cloud-config, script, boothook or template that a layer can hold.";
    refuseImport([reason, ...gaps, ...notes].join(" "));
  }
  const files = new Map([["layer.yaml", manifest], ...draft.files]);
  if (gaps.length + notes.length > 0) files.set(ACCOUNT, draft.account());

  function report(catalog: string): void {
    const inLayer = (name: string): string => join(catalog, LAYER_NAME, name);
    const list = (title: string, items: string[]): void => {
      if (items.length > 0) say("", title, ...items.map((item) => `  ${item}`));
    };
    list(`Imported ${path} as:`, [...draft.files.keys()].map(inLayer));
    list(`${counted(notes.length, "note")}, also in ${inLayer(ACCOUNT)}:`, notes);
    say(
      "",
      "The layer is private, so only registered instances get it. Anyone can read a layer that is not.",
      `To serve it to every image, look through its files for secrets, then remove "private: true" from ${inLayer("layer.yaml")}.`,
    );
    list("To do:", gaps);
    if (gaps.length > 0) {
      throw failed(
        `the layer does not yet do all that ${path} did. ${inLayer(ACCOUNT)} has this list, and the whole of each part that was left out`,
      );
    }
  }
  return {
    files: new Map(Array.from(files, ([name, text]) => [`${LAYER_NAME}/${name}`, text])),
    report,
  };
}
