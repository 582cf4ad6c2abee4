import type { Image } from "../catalog/catalog.ts";
import { BootsealError, quoted } from "../errors.ts";
import { fold } from "../selector/aliases.ts";
import { parseLiteral } from "../selector/literal.ts";
import { parseValue } from "../selector/selector.ts";
import type { SourceFile } from "../source-file.ts";
import { eachText, Fields } from "../yaml/fields.ts";
import { isNull, readYaml } from "../yaml/read.ts";

const KEYS = ["name", "os", "release", "arch", "variant", "ids", "without"];

/** An image, with what only the check needs to know of it. */
export interface ListedImage {
  image: Image;
  offset: number;
  /** The layers that the image is meant to lack. A final `*` stands for any ending. */
  without: string[];
}

export function readImages(file: SourceFile): ListedImage[] {
  const root = readYaml(file);
  if (!root || isNull(root)) return [];
  if (root.kind !== "list") {
    file.error(
      root.offset,
      "images.yaml must be a list",
      "write - { name: debian-13, os: debian, release: 13 }",
    );
    return [];
  }
  const uniqueName = refuseRepeats("name");
  const uniqueId = refuseRepeats("id");
  return root.items.map((node) => {
    const fields = new Fields(file, node, "an image", KEYS);
    const read = (key: string, convert = literal(key)): string | undefined =>
      fields.text(key) === undefined
        ? undefined
        : eachText(file, fields.node(key), "correct it", convert)[0];
    for (const key of node.kind === "map" ? ["name", "os"] : []) {
      const value = fields.node(key);
      if (!value || isNull(value))
        file.error(node.offset, `this image has no ${key}`, `add ${key}`);
    }
    const image = {
      name: read("name", uniqueName) ?? "",
      os: read("os") ?? "",
      release: read("release"),
      arch: read("arch"),
      variant: read("variant"),
      ids: eachText(file, fields.node("ids"), "give each id to one image", uniqueId).map(fold),
    };
    const without = eachText(file, fields.node("without"), "list layers by name", (text) =>
      text.trim(),
    );
    return { image, offset: node.offset, without };
  });
}

/** Makes a converter that checks a value as a selector's, and keeps it as it was written. */
function literal(field: string): (text: string) => string {
  return (text) => {
    parseLiteral(field, text);
    return text.trim();
  };
}

/** Makes a converter that refuses a value which it has seen before. */
function refuseRepeats(what: string): (text: string) => string {
  const seen = new Set<string>();
  return (text) => {
    if (seen.has(fold(text)))
      throw new BootsealError("invalid-catalog", `the ${what} ${quoted(text)} is repeated`);
    seen.add(parseValue(what, text));
    return text.trim();
  };
}
