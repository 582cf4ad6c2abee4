import { chmod, mkdir, readlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

export type FileContent = string | Uint8Array;
export type Files = Record<string, FileContent | { content: FileContent; mode: number }>;

const MAX_LINKS = 40;

/** Resolves a path as a guest would. On the host, a link such as /var/lib/cloud/instance leads out of the root. */
export async function resolveInRoot(root: string, path: string): Promise<string> {
  const remaining = path.split("/");
  let resolved = "/";
  let links = 0;
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    const next = join(resolved, name);
    const target = await readlink(join(root, next)).catch(() => undefined);
    if (target === undefined) {
      resolved = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Error(`${path} has a loop of symbolic links`);
    if (target.startsWith("/")) resolved = "/";
    remaining.unshift(...target.split("/"));
  }
  return join(root, resolved);
}

export async function writeFiles(root: string, files: Files): Promise<void> {
  for (const [name, file] of Object.entries(files)) {
    const { content, mode } =
      typeof file === "string" || file instanceof Uint8Array ? { content: file, mode: 0o644 } : file;
    const path = await resolveInRoot(root, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
    await chmod(path, mode);
  }
}
