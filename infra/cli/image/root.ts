import type { Stats } from "node:fs";
import { readdir, readlink, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { failed } from "../../../shared/errors.ts";
import { readIfPresent } from "../../guest/state.ts";

const MAX_LINKS = 40;

/** An image's root folder. Its methods take paths as the guest sees them. */
export class ImageRoot {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  async exists(path: string): Promise<boolean> {
    return (await this.stat(path)) !== undefined;
  }

  async stat(path: string): Promise<Stats | undefined> {
    return stat(await resolveInRoot(this.folder, path)).catch(() => undefined);
  }

  async read(path: string): Promise<Buffer | undefined> {
    return readIfPresent(await resolveInRoot(this.folder, path));
  }

  async list(path: string): Promise<string[]> {
    return readdir(await resolveInRoot(this.folder, path)).catch(() => []);
  }

  /**
   * Returns the host's path for writing or removing a file. If the file is a link, it is not
   * followed.
   */
  async entry(path: string): Promise<string> {
    return join(await resolveInRoot(this.folder, dirname(path)), basename(path));
  }
}

/**
 * Returns the host's path for a guest's path, following links as the guest would. If the host
 * followed them, an absolute link or a run of `..` could lead out of the root.
 */
export async function resolveInRoot(root: string, path: string): Promise<string> {
  const remaining = path.split("/");
  let resolved = "/";
  let links = 0;
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    const next = join(resolved, name);
    const target =
      next === "/" ? undefined : await readlink(join(root, next)).catch(() => undefined);
    if (target === undefined) {
      resolved = next;
      continue;
    }
    if (++links > MAX_LINKS) throw failed(`${path} in ${root} has a loop of symbolic links`);
    if (target.startsWith("/")) resolved = "/";
    remaining.unshift(...target.split("/"));
  }
  return join(root, resolved);
}
