import { quoted } from "../errors.ts";
import { limits } from "../limits.ts";
import { decodeBase64 } from "../secrets/scan.ts";
import { member, walk, type YamlNode } from "../yaml/read.ts";
import { isPlaceholder, piecesOf } from "./placeholders.ts";
import { type Form, type Slot, scalarsIn } from "./slots.ts";
import type { TableRow } from "./tables.ts";

const BASE64 = /^(?:data:[^,]*;base64,)?([\w+/=\s]{8,})$/;

/**
 * Base64 is never filled. Butane chooses it by itself for all but short files, so an author may not
 * know that a placeholder has ended up inside it.
 */
export async function refuseEncodedPlaceholders(
  { source, tree }: Form,
  row: TableRow,
): Promise<void> {
  for (const { text, offset } of tree ? scalarsIn(tree).keys() : []) {
    const digits = BASE64.exec(text)?.[1]?.replace(/\s/g, "") ?? "";
    const hidden = piecesOf(await decodeBase64(digits, { bytes: limits.layerBytes }))
      .filter(isPlaceholder)
      .find(({ name = "" }) => row.values.has(name));
    if (!hidden) continue;
    const message = `the placeholder ${quoted(hidden.name ?? "")} is inside base64, which is not filled`;
    source.error(offset, message, 'write the content as plain text, or as a "data:," URL');
  }
}

/** Ignition fails a boot on a hash that is wrong, and one hash cannot be right for every row. */
export function refuseFixedHashes({ source, tree, slots }: Form): void {
  if (!tree) return;
  const filled = slots.filter(({ pieces }) => pieces.some(isPlaceholder));
  const byScalar = new Map<YamlNode | undefined, Slot>(filled.map((slot) => [slot.scalar, slot]));
  walk(tree, (node) => {
    const hash = member(member(node, "verification"), "hash");
    if (hash?.kind !== "scalar" || hash.type === "null" || byScalar.has(hash)) return;
    if (byScalar.get(member(node, "source"))?.isDataUrl)
      source.error(
        hash.offset,
        "this hash is of content that differs from row to row",
        "remove it; a data URL needs none",
      );
  });
}
