import { createHash } from "node:crypto";
import { type FileHandle, open } from "node:fs/promises";
import { type Bytes, toBytes } from "../../../shared/bytes.ts";
import { BootsealError, messageOf } from "../../../shared/errors.ts";
import { limits } from "../../../shared/limits.ts";
import { KINDS, type Kind, keyOf, type ObjectName } from "../../../shared/store/layout.ts";
import { writeSecretFile } from "../output-file.ts";

/**
 * An export file starts with this line. Each object follows as a line `KIND NAME LENGTH` and that
 * many bytes. The last line is `end SHA256`, with the digest of everything before it.
 */
const FIRST_LINE = "bootseal-export 2\n";
const READABLE_FIRST_LINE = /^bootseal-export [12]\n$/;
const OBJECT_LINE = new RegExp(`^(${KINDS.join("|")}) (\\S+) (\\d+)\n$`);
const LONGEST_LINE = 256;

export interface ExportedObject extends ObjectName {
  body: Bytes;
}

/** Writes the file whole or not at all, readable only by its owner. */
export async function writeExportFile(
  path: string,
  objects: AsyncIterable<ExportedObject>,
): Promise<void> {
  const hash = createHash("sha256");
  function hashed(bytes: Bytes): Bytes {
    hash.update(bytes);
    return bytes;
  }
  async function* chunks(): AsyncGenerator<Bytes> {
    yield hashed(toBytes(FIRST_LINE));
    for await (const { kind, name, body } of objects) {
      yield hashed(toBytes(`${kind} ${name} ${body.length}\n`));
      yield hashed(body);
    }
    yield toBytes(`end ${hash.digest("hex")}\n`);
  }
  await writeSecretFile(path, chunks());
}

/** Reads the whole file, and throws if it is damaged. Returns its checksum. */
export async function checkExportFile(path: string, onKey: (key: string) => void): Promise<string> {
  const objects = readExportFile(path);
  for (;;) {
    const { done, value } = await objects.next();
    if (done) return value;
    onKey(keyOf(value));
  }
}

/**
 * Reads one object at a time, and returns the checksum. That comes last, so the file is known to be
 * sound only once the generator has ended without an error.
 */
export async function* readExportFile(path: string): AsyncGenerator<ExportedObject, string> {
  await using file = await openFile(path);
  const hash = createHash("sha256");
  const { size } = await file.stat();
  let position = 0;
  const damaged = (): BootsealError =>
    new BootsealError("invalid-file", `${path} is cut short, or was changed after the export`);

  async function peek(length: number): Promise<Buffer<ArrayBuffer>> {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  }
  async function peekLine(): Promise<string> {
    const start = await peek(LONGEST_LINE);
    return start.toString("latin1", 0, start.indexOf("\n") + 1);
  }
  function pass(read: string | Bytes): void {
    hash.update(read);
    position += read.length;
  }

  const firstLine = await peekLine();
  if (!READABLE_FIRST_LINE.test(firstLine))
    throw new BootsealError("invalid-file", `${path} is not a file as bootseal export writes it`);
  pass(firstLine);
  for (;;) {
    const line = await peekLine();
    const [, kind, name, length] = OBJECT_LINE.exec(line) ?? [];
    if (!name) {
      const checksum = hash.digest("hex");
      if (line === `end ${checksum}\n` && position + line.length === size) return checksum;
      throw damaged();
    }
    pass(line);
    if (Number(length) > Math.min(size - position, limits.replyBytes)) throw damaged();
    const body = await peek(Number(length));
    pass(body);
    yield { kind: kind as Kind, name, body };
  }
}

async function openFile(path: string): Promise<FileHandle> {
  try {
    const file = await open(path);
    if ((await file.stat()).isFile()) return file;
    await file.close();
    throw new Error("it must be an ordinary file, since it is read twice");
  } catch (error) {
    throw new BootsealError("invalid-file", `cannot read ${path}: ${messageOf(error)}`);
  }
}
