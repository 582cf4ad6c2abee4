import { readBytes } from "../../files.ts";

export interface User {
  name: string;
  uid: number;
  gid: number;
  home: string;
}

export async function findUser(name: string): Promise<User | undefined> {
  const [, , uid, gid, , home] = await entryIn("/etc/passwd", name);
  if (!uid || !gid || !home) return undefined;
  return { name, uid: Number(uid), gid: Number(gid), home };
}

/** Returns a user's fields in /etc/passwd or /etc/shadow, or none if there is no such user. */
export async function entryIn(path: string, name: string): Promise<string[]> {
  const lines = (await readBytes(path)).toString().split("\n");
  return lines.find((line) => line.startsWith(`${name}:`))?.split(":") ?? [];
}

/**
 * Does `work` with the user's rights in place of root's, so that no link of theirs can lead it to a
 * file that they could not use themselves. The real id stays root's, so they can neither trace nor
 * signal this process. `work` must be synchronous, since the ids are those of the whole process.
 */
export function asUser({ uid, gid }: User, work: () => void): void {
  process.setgroups?.([gid]);
  process.setegid?.(gid);
  process.seteuid?.(uid);
  try {
    work();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(0);
    process.setgroups?.([0]);
  }
}
