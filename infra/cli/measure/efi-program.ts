// An EFI program is a file in Microsoft's PE format.
import { createHash } from "node:crypto";
import { Reader } from "../../../shared/attestation/reader.ts";
import type { Bytes } from "../../../shared/bytes.ts";

const [MZ, PE, PE32, PE32_PLUS] = [0x5a4d, 0x4550, 0x10b, 0x20b];
/** Where the optional header has its count of data directories. */
const DIRECTORY_COUNT_AT: Record<number, number> = { [PE32]: 92, [PE32_PLUS]: 108 };
const CERTIFICATE_DIRECTORY = 4;
const MAX_PADDING = 256 * 1024 * 1024;

interface Section {
  name: string;
  offset: number;
  stored: Bytes;
  /** Its size once loaded. What the file does not store is zeros. */
  size: number;
}

export interface EfiProgram {
  /** The Authenticode SHA-256, which firmware extends into PCR 4. It leaves out any signature. */
  digest: Bytes;
  sectionNames: string[];
  /**
   * Returns the last section with this name among the first `count`, as it is in memory. It returns
   * nothing if that section is absent or empty.
   */
  section(name: string, count?: number): Bytes | undefined;
}

export function parseEfiProgram(file: Bytes, what: string): EfiProgram {
  const reader = new Reader(file, what, "little-endian");
  if (reader.u16() !== MZ) reader.fail("is not an EFI program");
  const header = reader.at(0x3c).u32();
  if (reader.at(header).u32() !== PE) reader.fail("is not an EFI program");
  const optional = header + 24;
  const countAt =
    optional +
    (DIRECTORY_COUNT_AT[reader.at(optional).u16()] ?? reader.fail("is not an EFI program"));
  const table = optional + reader.at(header + 20).u16();
  const sections = Array.from({ length: reader.at(header + 6).u16() }, (_, index) =>
    readSection(reader, table + 40 * index),
  );

  const between = (start: number, end: number): Bytes => reader.at(start).take(end - start);
  const [headersEnd, checksum] = [reader.at(optional + 60).u32(), optional + 64];
  const entry = countAt + 4 + 8 * CERTIFICATE_DIRECTORY;
  const hasEntry = reader.at(countAt).u32() > CERTIFICATE_DIRECTORY;
  const signatureBytes = hasEntry ? reader.at(entry + 4).u32() : 0;
  const hashed = sections.reduce((sum, { stored }) => sum + stored.length, headersEnd);
  const parts = [
    between(0, checksum),
    ...(hasEntry
      ? [between(checksum + 4, entry), between(entry + 8, headersEnd)]
      : [between(checksum + 4, headersEnd)]),
    ...sections.toSorted((one, other) => one.offset - other.offset).map(({ stored }) => stored),
    between(hashed, file.length - signatureBytes),
  ];
  return {
    digest: parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest(),
    sectionNames: sections.map(({ name }) => name),
    section(name, count) {
      const { stored, size } = sections.slice(0, count).findLast((it) => it.name === name) ?? {};
      if (!stored || !size) return undefined;
      if (size <= stored.length) return stored.subarray(0, size);
      if (size - stored.length > MAX_PADDING)
        reader.fail(`has a ${name} section that is too large`);
      return Buffer.concat([stored], size);
    },
  };
}

function readSection(reader: Reader, at: number): Section {
  const name = Buffer.from(reader.at(at).take(8)).toString("latin1").replace(/\0.*/s, "");
  const size = reader.u32();
  const [length, offset] = [reader.at(at + 16).u32(), reader.u32()];
  return { name, offset, size, stored: reader.at(length && offset).take(length) };
}
