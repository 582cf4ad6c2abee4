import PostalMime, { type Attachment } from "postal-mime";
import type { Bytes } from "../../bytes.ts";
import { limits } from "../../limits.ts";
import { refuse } from "../input.ts";
import { type Part, TYPES, typeByHeader } from "./part.ts";

export interface MimePart extends Pick<Part, "type" | "mergeType" | "unseen" | "caveat"> {
  name?: string | undefined;
  /** True if the name is a parameter of the Content-Type header. */
  isNamedByType?: boolean;
  charset?: string | undefined;
  /** True if the message holds the bytes as they are, and not as base64 or quoted-printable. */
  isRaw?: boolean;
  bytes: Bytes;
}

const OPTIONS = { forceRfc822Attachments: true };
// Python ends the headers at the first line that is not one, so a body needs no blank line first.
const END_OF_HEADERS = /(?<=^|\n)(?!From |[!-9;-~]*:|[ \t])(?:\r?\n)?|$/;
const TWICE =
  "cloud-init handles the parts of an attached message twice, and the layer does so once";

/**
 * Returns every part that is not itself a multipart, in order. postal-mime gives only a message's
 * top headers, and joins its text parts. So multiparts are split here, as Python splits them, and
 * the library is given one part at a time.
 */
export async function readMime(message: Bytes): Promise<MimePart[]> {
  // This throws if the message passes the library's limits on parts and headers.
  await PostalMime.parse(message, OPTIONS);
  // Each byte becomes one character, so a position in the text is a position in the bytes too.
  const text = new TextDecoder("latin1").decode(message);

  async function read(
    start: number,
    end: number,
    depth: number,
    defaultType = TYPES.plain,
  ): Promise<MimePart[]> {
    if (depth > limits.nesting) refuse(`its parts are nested more than ${limits.nesting} deep`);
    const entity = text.slice(start, end);
    const { index: headLength, 0: blankLine } = END_OF_HEADERS.exec(entity) as RegExpExecArray;
    const bodyStart = start + headLength + blankLine.length;
    const head = message.subarray(start, start + headLength);
    const body = message.subarray(bodyStart, end);
    const { headers } = await PostalMime.parse(head, OPTIONS);
    const header = (name: string): string => headers.find(({ key }) => key === name)?.value ?? "";
    const contentType = header("content-type") || defaultType;
    const type = typeByHeader(contentType);

    if (type.startsWith("message/")) {
      return (await read(bodyStart, end, depth + 1)).map((part) => ({ ...part, caveat: TWICE }));
    }
    if (type.startsWith("multipart/")) {
      const childType = type === "multipart/digest" ? "message/rfc822" : TYPES.plain;
      const found = delimiters(entity, parameter(contentType, "boundary"));
      if (found.length === 0) return [{ type, bytes: body, unseen: "no line is its boundary" }];
      const parts: MimePart[][] = [];
      let unseen: string | undefined;
      for (const [position, { 0: line, 1: isClosing, index }] of found.entries()) {
        const to = start + (found[position + 1]?.index ?? entity.length);
        const from = Math.min(to, start + index + line.length + 1);
        if (isClosing) unseen = "it comes after the closing boundary";
        if (isClosing && !text.slice(from, to).trim()) continue;
        const inner = await read(from, to, depth + 1, childType);
        parts.push(inner.map((part) => ({ ...part, unseen: unseen ?? part.unseen })));
      }
      return parts.flat();
    }

    const encoding = header("content-transfer-encoding").toLowerCase();
    if (encoding.includes("uue")) refuse("a part is uuencoded; encode it as base64");
    const { filename, content } = await asAttachment(head, body, contentType, end < text.length);
    const disposition = header("content-disposition");
    // cloud-init looks this header up in a plain dictionary, where letter case matters.
    const exactly = (name: string): string | undefined =>
      headers.find(({ originalKey }) => originalKey === name)?.value;
    return [
      {
        type,
        // The library would decode an RFC 2047 word in a plain filename, which cloud-init does not.
        name: parameter(disposition, "filename") ?? filename ?? undefined,
        isNamedByType: !/filename/i.test(disposition),
        charset: parameter(contentType, "charset"),
        mergeType: exactly("Merge-Type") || exactly("X-Merge-Type"),
        isRaw: !/^(?:base64|quoted-printable)\b/.test(encoding),
        bytes: new Uint8Array(content as ArrayBuffer),
      },
    ];
  }

  return read(0, text.length, 0);
}

/** Finds a multipart's boundary lines. A match has a first group if its line is the closing one. */
function delimiters(entity: string, boundary = ""): RegExpExecArray[] {
  const pattern = RegExp(`\n--${RegExp.escape(boundary.trimEnd())}(--)?[ \t\r]*(?=\n|$)`, "g");
  return boundary ? [...entity.matchAll(pattern)] : [];
}

/**
 * Has the library decode one part. Of two Content-Type headers the first counts, so one in front
 * stops it from treating the part as text. A closing delimiter stops it from adding a line break.
 */
async function asAttachment(
  head: Bytes,
  body: Bytes,
  contentType: string,
  isClosed: boolean,
): Promise<Attachment> {
  const boundary = crypto.randomUUID();
  const message = new Blob([
    `Content-Type: multipart/mixed; boundary=${boundary}\n\n--${boundary}\n`,
    `Content-Type: ${contentType.replace(/[^;]*/, "application/octet-stream")}\n`,
    head,
    "\n",
    body,
    isClosed ? `\n--${boundary}--` : "",
  ]);
  return (await PostalMime.parse(message)).attachments[0] as Attachment;
}

function parameter(header: string, name: string): string | undefined {
  const pattern = RegExp(`;\\s*${name}\\s*=\\s*(?:"((?:\\\\.|[^"\\\\])*)"|([^;]+))`, "i");
  const [, inQuotes, bare] = pattern.exec(header) ?? [];
  return inQuotes?.replace(/\\(.)/g, "$1") ?? bare?.split(/\s\(/)[0]?.trim();
}
