import { dirname, join } from "node:path";
import { failed, quoted } from "../../../shared/errors.ts";
import { type Architecture, architectureOf, readProgram } from "./elf.ts";
import type { ImageRoot } from "./root.ts";

/** The PATH that systemd gives a service. */
const PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
/** Linux follows this many #! lines, and reads this much of each. */
const MOST_INTERPRETERS = 4;
const LINE_BYTES = 256;
/** Where Node is installed. A script may name it, although it is not there yet. */
export const NODE = "/usr/lib/bootseal/node";

/** The image that a program must run in. */
export interface Target {
  root: ImageRoot;
  architecture: Architecture;
  /** Whether the install adds Node, as the runtime of the agent. */
  getsNode: boolean;
}

/**
 * Refuses a program that the image could not start. Nothing is run, since the image may be for
 * another CPU. Returns the program's path, and that of each interpreter that env finds for it.
 */
export async function requireProgram(image: Target, path: string): Promise<string[]> {
  const programs = [path];
  const reason = await whyUnfit(image, path, 0, programs);
  if (reason) throw failed(`the image could not run ${path}: ${reason}`);
  return programs;
}

/** Reads a shared library from the folders that the image's dynamic loader searches by default. */
export async function readLibrary(
  { root, architecture }: Target,
  loader: string,
  name: string,
): Promise<Buffer | undefined> {
  const folders = ["/usr/lib", "/lib"].flatMap((lib) => [
    `${lib}/${architecture}-linux-gnu`,
    `${lib}64`,
    lib,
  ]);
  const copies = await Promise.all(
    [dirname(loader), ...folders].map((it) => root.read(join(it, name))),
  );
  return copies.find((it) => it && architectureOf(it) === architecture);
}

async function whyUnfit(
  image: Target,
  path: string,
  depth: number,
  programs: string[],
): Promise<string | undefined> {
  if (path === NODE) return image.getsNode ? undefined : `only --runtime node installs ${NODE}`;
  const entry = await image.root.stat(path);
  if (!entry) return `it has no ${path}; install it first`;
  if (!entry.isFile()) return `${path} is not a file`;
  if (!(entry.mode & 0o111)) return `${path} is not executable; chmod +x it`;
  const file = (await image.root.read(path)) ?? Buffer.alloc(0);
  const [line = ""] = file.toString("utf8", 0, LINE_BYTES).split("\n");
  if (line.startsWith("\x7fELF")) return whyBinaryUnfit(image, path, file);
  if (line.startsWith("\ufeff"))
    return `${path} starts with a byte order mark; save it without one`;
  if (!line.startsWith("#!"))
    return `${path} is neither a Linux program nor a script that starts with #!`;
  if (line.includes("\r")) return `${path} has CRLF line ends; save it with LF`;
  if (depth > MOST_INTERPRETERS) return "its #! lines lead through too many scripts";

  const [interpreter = "", ...words] = line
    .slice(2)
    .trim()
    .split(/[ \t]+/);
  if (!interpreter.startsWith("/")) return `the #! line of ${path} must name an absolute path`;
  const reason = await whyUnfit(image, interpreter, depth + 1, programs);
  if (reason || !interpreter.endsWith("/env")) return reason;

  // Linux hands env the rest of the line as one name, which only -S splits.
  const name = words[0] === "-S" ? (words[1] ?? "") : words.join(" ");
  // Other options and assignments can change where env looks, so the script is accepted unchecked.
  if (/^-|=/.test(name)) return undefined;
  for (const candidate of name.startsWith("/")
    ? [name]
    : PATH.map((folder) => join(folder, name))) {
    if (!(await image.root.stat(candidate))?.isFile()) continue;
    programs.push(candidate);
    return whyUnfit(image, candidate, depth + 1, programs);
  }
  return `it has no ${quoted(name)} for env to find; install it first`;
}

async function whyBinaryUnfit(
  image: Target,
  path: string,
  file: Buffer,
): Promise<string | undefined> {
  const { root, architecture } = image;
  const { needs, fault } = readProgram(file, architecture);
  if (fault) return `${path} ${fault}`;
  if (!needs) return undefined;
  const { loader, libraries, hasSearchPath } = needs;
  if (!(await root.exists(loader))) return `it has no ${loader}, the loader of ${path}`;
  if (hasSearchPath) return undefined;
  // The loader's cache lists the libraries in any further folders that the image has configured.
  const cache = await root.read("/etc/ld.so.cache");
  for (const name of libraries) {
    if (cache?.includes(`${name}\0`) || (await root.exists(join("/usr/local/lib", name)))) continue;
    if (!(await readLibrary(image, loader, name))) return `it has no ${name}, which ${path} needs`;
  }
  return undefined;
}
