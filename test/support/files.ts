import { chmod, mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { resolveInRoot } from "../../infra/cli/image/root.ts";

export type FileContent = string | Uint8Array;
export type Files = Record<string, FileContent | { content: FileContent; mode: number }>;

/** An executable shell script, as an entry of `Files`. */
export const script = (body: string) => ({ content: `#!/bin/sh\n${body}\n`, mode: 0o755 });

export async function writeFiles(root: string, files: Files): Promise<void> {
  for (const [name, file] of Object.entries(files)) {
    const { content, mode } =
      typeof file === "string" || file instanceof Uint8Array
        ? { content: file, mode: 0o644 }
        : file;
    const path = await resolveInRoot(root, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
    await chmod(path, mode);
  }
}
