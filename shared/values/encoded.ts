import { fromBase64 } from "../base64.ts";
import { gunzipUpTo, isGzip } from "../bytes.ts";
import { quoted } from "../errors.ts";
import { limits } from "../limits.ts";
import { isPlaceholder, piecesOf } from "./placeholders.ts";
import { type Form, scalarsIn } from "./slots.ts";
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
    const hidden = piecesOf(await decoded(text))
      .filter(isPlaceholder)
      .find(({ name = "" }) => row.values.has(name));
    if (!hidden) continue;
    const message = `the placeholder ${quoted(hidden.name ?? "")} is inside base64, which is not filled`;
    source.error(offset, message, 'write the content as plain text, or as a "data:," URL');
  }
}

async function decoded(text: string): Promise<string> {
  try {
    const bytes = fromBase64(BASE64.exec(text)?.[1]?.replace(/\s/g, "") ?? "");
    return new TextDecoder().decode(
      isGzip(bytes) ? await gunzipUpTo(bytes, limits.layerBytes) : bytes,
    );
  } catch {
    // Most text only looks like base64.
    return "";
  }
}
