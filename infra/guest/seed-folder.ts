import { lstat, mkdir, mkdtemp, realpath, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256Hex } from "../../shared/bytes.ts";
import { BootsealError, messageOf } from "../../shared/errors.ts";
import { type Reply, userDataOf } from "./reply.ts";
import type { State } from "./state.ts";

type SeedFiles = Map<string, string | Buffer>;

/** Writes a reply under its NoCloud names, and returns them. */
export async function writeSeed(folder: string, reply: Reply, state: State): Promise<string[]> {
  const files = seedFiles(reply);
  const names = [...files.keys()];
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // Beside an image's vendor-data, meta-data and user-data are the user's own unless a fetch left them.
    const note = `folders/${await sha256Hex(await realpath(folder))}`;
    const heldInstance = (await state.read<boolean>(note)) ?? false;
    const isInstance = files.has("meta-data");
    if (isInstance && !heldInstance) await state.write(note, true);
    await replaceFiles(
      folder,
      files,
      isInstance || heldInstance ? ["meta-data", "user-data", "network-config"] : [],
    );
    if (heldInstance && !isInstance) await state.write(note, false);
  } catch (error) {
    throw new BootsealError("failed", `cannot write to ${folder}: ${messageOf(error)}`);
  }
  return names;
}

/** meta-data comes last, since NoCloud takes no folder without it for a seed. */
function seedFiles(reply: Reply): SeedFiles {
  const { claims } = reply;
  const files: SeedFiles = new Map([["vendor-data", claims["vendor-data"]]]);
  if (claims["meta-data"] === undefined) return files;
  if (claims["network-config"]) files.set("network-config", claims["network-config"]);
  return files.set("user-data", userDataOf(reply)).set("meta-data", claims["meta-data"]);
}

/** Everything that can run out of space or meet an obstacle happens before the first old file goes. */
async function replaceFiles(folder: string, files: SeedFiles, stale: string[]): Promise<void> {
  for (const name of [...files.keys(), ...stale]) {
    const found = await lstat(join(folder, name)).catch(() => undefined);
    if (found?.isDirectory()) throw new Error(`${name} is a folder there; move it away`);
  }
  const drafts = await mkdtemp(join(folder, ".bootseal-"));
  try {
    await Promise.all(
      [...files].map(([name, content]) =>
        writeFile(join(drafts, name), content, { mode: 0o600, flush: true }),
      ),
    );
    for (const name of stale) await rm(join(folder, name), { force: true });
    for (const name of files.keys()) await rename(join(drafts, name), join(folder, name));
  } finally {
    await rm(drafts, { recursive: true, force: true });
  }
}
