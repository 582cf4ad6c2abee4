import { type Bytes, gunzipUpTo, isGzip, toLossyText } from "../../bytes.ts";
import { messageOf, quoted } from "../../errors.ts";
import { formatBytes, limits } from "../../limits.ts";
import { refuse, tryText } from "../input.ts";
import { readArchive } from "./archive.ts";
import { type MimePart, readMime } from "./mime.ts";
import { isText, type Part, TYPES, textOrBytes, typeByStart } from "./part.ts";
import { unwrap } from "./wrapper.ts";

export interface VendorData {
  parts: Part[];
  /** What there is to say of the file as a whole. */
  notes: string[];
}

type Inflate = (bytes: Bytes) => Promise<Bytes>;

// cloud-init lets a part's first line overrule these MIME types, and no others.
const WEAK_TYPES = [TYPES.plain, "text/x-not-multipart", TYPES.script];
const GZIP_TYPE =
  /^application\/(?:(?:x-)?gzip(?:-compressed)?|gzipped|x-gunzip|x-compress(?:ed)?)$/;
const MIME_HEADERS =
  /^(?:From .*(?:\r\n?|\n))?(?:(?:[\w-]+:|[ \t]).*(?:\r\n?|\n))*?(?:mime-version|content-type):/i;
// cloud-init looks this far into a document for a MIME-Version header.
const HEAD_LENGTH = 4096;
const MOST_PARTS = 10_000;
const [LF, CR] = [0x0a, 0x0d];

/** Takes vendor-data apart as cloud-init's datasources and its UserDataProcessor do. */
export async function splitVendorData(file: Bytes): Promise<VendorData> {
  if (file.length > limits.catalogBytes) refuseAsTooLarge();
  const inflate = inflater();
  const unzipped = async (bytes: Bytes): Promise<Bytes> => (isGzip(bytes) ? inflate(bytes) : bytes);
  const bytes = await unzipped(file);
  const { documents, otherKeys } =
    typeByStart(bytes) || MIME_HEADERS.test(headOf(bytes))
      ? { documents: [bytes], otherKeys: [] }
      : unwrap(tryText(bytes) ?? refuse("it is not UTF-8 text; save it as UTF-8"));
  const notes = new Set<string>();
  if (otherKeys.length > 0)
    notes.add(`Ignored, as by cloud-init: the other keys of the wrapper, ${otherKeys.join(", ")}.`);

  const parts: Part[] = [];
  for (const document of documents) {
    for (const leaf of await leavesOf(await unzipped(document), notes)) {
      for (const part of await partsOf(leaf, inflate)) {
        if (parts.length === MOST_PARTS) refuse(`it has more than ${MOST_PARTS} parts`);
        const name = part.name || `part-${String(parts.length + 1).padStart(3, "0")}`;
        parts.push(withLineFeeds({ ...part, name }));
      }
    }
  }
  return { parts, notes: [...notes] };
}

function headOf(bytes: Bytes): string {
  return toLossyText(bytes).trimStart().slice(0, HEAD_LENGTH);
}

async function leavesOf(document: Bytes, notes: Set<string>): Promise<MimePart[]> {
  const head = headOf(document);
  const isMime = MIME_HEADERS.test(head);
  // A known document starts with an ASCII character, after any byte order mark and blank lines.
  const start = isMime || typeByStart(head) ? document.indexOf(head.charCodeAt(0)) : 0;
  const bytes = document.subarray(start);
  if (!isMime) return [{ type: TYPES.plain, bytes }];
  if (!/mime-version:/i.test(head))
    notes.add(
      "Its MIME has no MIME-Version header, so cloud-init ignored what the layer now does.",
    );
  // Python takes a carriage return alone for a line end too.
  return readMime(bytes.includes(LF) ? bytes : bytes.map((byte) => (byte === CR ? LF : byte)));
}

async function partsOf(leaf: MimePart, inflate: Inflate): Promise<Part[]> {
  const { name, unseen, caveat } = leaf;
  // cloud-init makes a new part of what it unpacks, and carries only the name over.
  const part = decode(
    GZIP_TYPE.test(leaf.type)
      ? { type: TYPES.plain, name, unseen, caveat, bytes: await inflate(leaf.bytes) }
      : leaf,
  );
  return part.type === TYPES.archive && isText(part) && !unseen
    ? readArchive(part.content)
    : [part];
}

function refuseAsTooLarge(): never {
  refuse(`unpacked, it passes the limit of ${formatBytes(limits.catalogBytes)} for a catalog`);
}

/** Returns a gunzip function whose calls share one size limit, however many parts there are. */
function inflater(): Inflate {
  let room: number = limits.catalogBytes;
  return async (bytes) => {
    const inflated = await gunzipUpTo(bytes, room).catch((error) => {
      refuse(`its gzip data is damaged: ${messageOf(error.cause ?? error)}`);
    });
    room -= inflated.length;
    if (room < 0) refuseAsTooLarge();
    return inflated;
  };
}

function decode({ name = "", isNamedByType, charset, isRaw, bytes, ...part }: MimePart): Part {
  let content = textOrBytes(bytes);
  let { caveat } = part;
  if (typeof content === "string") {
    if (isRaw && bytes.some((byte) => byte > 0x7f))
      caveat = "cloud-init drops or garbles an 8bit part that is not ASCII";
  } else if (charset && !/^(?:utf-?8|us-ascii)$/i.test(charset)) {
    content = fromCharset(bytes, charset);
    caveat = `it was converted from ${charset}, while cloud-init reads every part as UTF-8`;
  }
  const type = (WEAK_TYPES.includes(part.type) && typeByStart(content)) || part.type;
  // To change a part's type, cloud-init replaces the whole header, along with any name in it.
  return { ...part, type, name: isNamedByType && type !== part.type ? "" : name, caveat, content };
}

function fromCharset(bytes: Bytes, charset: string): string {
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch {
    refuse(`a part cannot be read in its charset, ${quoted(charset)}`);
  }
}

function withLineFeeds(part: Part): Part {
  return isText(part) ? { ...part, content: part.content.replaceAll("\r\n", "\n") } : part;
}
