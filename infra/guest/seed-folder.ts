import { hash } from "node:crypto";
import { lstat, mkdir, mkdtemp, readFile, realpath, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod/mini";
import { failed, messageOf } from "../../shared/errors.ts";
import { warn } from "../exit.ts";
import { writeDurably } from "../files.ts";
import { type Reply, userDataOf } from "./reply.ts";
import type { State } from "./state.ts";
import { wellFormed } from "./well-formed.ts";

type SeedFiles = Map<string, string | Uint8Array>;
/** The names that are taken in a folder, with their fingerprints: empty for all but readable files. */
type Found = Map<string, string>;

/**
 * Old files are removed in this order, and meta-data is written last. cloud-init's NoCloud
 * datasource ignores a folder that lacks it, and so never reads a half-written seed.
 */
const NAMES = ["meta-data", "user-data", "network-config", "vendor-data"];
const PRIVATE = 0o600;

/**
 * Writes a reply under its NoCloud names, and returns them. It destroys only files that a fetch
 * wrote.
 */
export async function writeSeed(folder: string, reply: Reply, state: State): Promise<string[]> {
  const files = seedFiles(reply);
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // The note holds a fingerprint of each file that a fetch left in this folder.
    const note = `folders/${hash("sha256", wellFormed(await realpath(folder)))}`;
    const earlier = (await state.read(note, z.array(z.string())).catch(() => undefined)) ?? [];
    const found = await findFiles(folder, files);
    const fresh = Array.from(files, ([name, content]) => fingerprint(name, content));
    // A file of the user's that happens to match the reply is still the user's afterwards.
    const ours = fresh.filter((it) => earlier.includes(it) || ![...found.values()].includes(it));
    const known = [...new Set([...earlier, ...ours])];
    // The old and the new files are both noted before any is replaced, so that after an interrupted
    // run the next one still recognises them all.
    if (known.length !== earlier.length) await state.write(note, known);
    const isUnchanged =
      found.size === files.size &&
      [...found.values()].every((it) => earlier.includes(it) && fresh.includes(it)) &&
      (await arePrivate(folder, files));
    // An earlier fetch flushed such files, and writing them again would take longer than the checks.
    if (!isUnchanged) await replaceFiles(folder, files, found, [...earlier, ...fresh]);
    if (known.length !== ours.length) await state.write(note, ours);
  } catch (error) {
    throw failed(`cannot write to ${folder}: ${messageOf(error)}`);
  }
  return [...files.keys()];
}

function seedFiles(reply: Reply): SeedFiles {
  const { claims } = reply;
  const files: SeedFiles = new Map([["vendor-data", claims["vendor-data"]]]);
  if (claims["meta-data"] === undefined) return files;
  if (claims["network-config"]) files.set("network-config", claims["network-config"]);
  return files.set("user-data", userDataOf(reply)).set("meta-data", claims["meta-data"]);
}

function fingerprint(name: string, content: string | Uint8Array): string {
  return `${name} ${hash("sha256", content)}`;
}

async function findFiles(folder: string, files: SeedFiles): Promise<Found> {
  const found: Found = new Map();
  for (const name of NAMES) {
    const path = join(folder, name);
    const entry = await lstat(path).catch(() => undefined);
    if (!entry) continue;
    if (entry.isDirectory() && files.has(name))
      throw new Error(`${name} is a folder there; move it away`);
    const content = entry.isFile() && (await readFile(path).catch(() => undefined));
    found.set(name, content ? fingerprint(name, content) : "");
  }
  return found;
}

async function arePrivate(folder: string, files: SeedFiles): Promise<boolean> {
  for (const name of files.keys()) {
    const entry = await lstat(join(folder, name));
    if ((entry.mode & 0o7777) !== PRIVATE || entry.uid !== process.geteuid?.()) return false;
  }
  return true;
}

/**
 * Replaces the files, and removes only those whose fingerprints are `removable`. Every step that
 * could run out of space comes before the first old file is removed.
 */
async function replaceFiles(
  folder: string,
  files: SeedFiles,
  found: Found,
  removable: string[],
): Promise<void> {
  const drafts = await mkdtemp(join(folder, ".bootseal-"));
  try {
    for (const [name, content] of files) await writeDurably(join(drafts, name), content, PRIVATE);
    for (const [name, print] of found) {
      const path = join(folder, name);
      if (removable.includes(print)) {
        // A new vendor-data takes the old one's place in one step, so a reader never finds it
        // missing.
        if (name !== "vendor-data") await rm(path, { force: true });
      } else if (files.has(name) || files.has("meta-data")) {
        // A whole seed takes all four names, since a leftover file may be another instance's.
        const aside = `${path}.${Date.now()}.bak`;
        await rename(path, aside);
        warn(`${path} is not as a fetch left it, so it is kept as ${aside}`);
      }
    }
    for (const name of files.keys()) await rename(join(drafts, name), join(folder, name));
  } finally {
    await rm(drafts, { recursive: true, force: true });
  }
}
