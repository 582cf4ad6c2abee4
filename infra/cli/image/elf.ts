export type Architecture = "x86_64" | "aarch64";

/** What a program needs of the system that runs it. */
export interface Needs {
  loader: string;
  libraries: string[];
  /** The symbol versions that its libraries must provide, such as GLIBC_2.28. */
  versions: string[];
  /** Whether it names folders of its own to look for libraries in. */
  hasSearchPath: boolean;
}

const MACHINES: Record<number, Architecture> = { 62: "x86_64", 183: "aarch64" };
const MAGIC = "\x7fELF\x02\x01";
const SEGMENT = { load: 1, dynamic: 2, interpreter: 3 };
const TAG = { needed: 1, strings: 5, stringsSize: 10, rpath: 15, runpath: 29 };

/** Returns nothing unless the file is a 64-bit ELF program for a supported architecture. */
export function architectureOf(file: Buffer): Architecture | undefined {
  return file.length >= 64 && file.toString("latin1", 0, 6) === MAGIC
    ? MACHINES[file.readUInt16LE(18)]
    : undefined;
}

/** What a program needs, or else what is wrong with it, in words that can follow its name. */
export function readProgram(
  file: Buffer,
  architecture: Architecture,
): { needs?: Needs | undefined; fault?: string } {
  if (architectureOf(file) !== architecture)
    return { fault: `is not a Linux program for ${architecture}` };
  try {
    return { needs: needsOf(file) };
  } catch {
    return { fault: "is cut short or damaged" };
  }
}

/** Returns nothing for a static program, which needs nothing. Throws if the file is cut short. */
function needsOf(file: Buffer): Needs | undefined {
  const word = (at: number): number => Number(file.readBigUInt64LE(at));
  const textAt = (at: number): string => file.toString("latin1", at, file.indexOf(0, at));
  const segments = Array.from({ length: file.readUInt16LE(56) }, (_, index) => {
    const at = word(32) + index * file.readUInt16LE(54);
    return {
      type: file.readUInt32LE(at),
      offset: word(at + 8),
      address: word(at + 16),
      size: word(at + 32),
    };
  });
  if (segments.some(({ offset, size }) => size > 0 && offset + size > file.length))
    throw new Error("the program is cut short");
  const interpreter = segments.find(({ type }) => type === SEGMENT.interpreter);
  const dynamic = segments.find(({ type }) => type === SEGMENT.dynamic);
  if (!interpreter || !dynamic) return undefined;

  const entries = Array.from(
    { length: dynamic.size / 16 },
    (_, index) => dynamic.offset + index * 16,
  );
  const valuesOf = (tag: number): number[] =>
    entries.filter((at) => word(at) === tag).map((at) => word(at + 8));
  const [address = 0] = valuesOf(TAG.strings);
  const [size = 0] = valuesOf(TAG.stringsSize);
  const home = segments.findLast((it) => it.type === SEGMENT.load && it.address <= address);
  const strings = address - (home?.address ?? 0) + (home?.offset ?? 0);
  return {
    loader: textAt(interpreter.offset),
    libraries: valuesOf(TAG.needed).map((offset) => textAt(strings + offset)),
    hasSearchPath: [TAG.rpath, TAG.runpath].flatMap(valuesOf).length > 0,
    versions:
      file
        .toString("latin1", strings, strings + size)
        .match(/(?<=\0)(?:GLIBC|GLIBCXX|CXXABI)_[\d.]+(?=\0)/g) ?? [],
  };
}
