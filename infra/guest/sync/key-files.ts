import {
  closeSync,
  constants,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { failed } from "../../../shared/errors.ts";
import { tooLarge } from "../../../shared/limits.ts";
import { readIfPresent } from "../state.ts";
import { wellFormed } from "../well-formed.ts";
import { hasAnyKey, withKeys } from "./key-lines.ts";
import type { ManagedAccount } from "./managed.ts";
import { asUser, type User } from "./users.ts";

const USUAL_FILE = ".ssh/authorized_keys";
/** On CoreOS, Ignition writes its keys here, and sshd reads this file as well as the usual one. */
const IGNITION_FILE = ".ssh/authorized_keys.d/ignition";
/** This is twice what a record can hold. */
const LARGEST_BYTES = 8 * 1024 * 1024;

/** Makes `keys` the managed keys of one account. */
export async function syncKeys(user: User, account: ManagedAccount, keys: string[]): Promise<void> {
  const configured = await configuredFile(user);
  asUser(user, () => {
    const fragment = resolve(user.home, IGNITION_FILE);
    const main = exists(fragment) ? fragment : configured;
    const files = new Set([main, configured, resolve(user.home, USUAL_FILE)].map(followLinks));
    // Ignition does not read sshd_config, so the first boot's lines must be marked where they are.
    const holder =
      account.firstKeys.length > 0
        ? [...files].find((path) => hasAnyKey(read(path), account.firstKeys))
        : undefined;
    const target = holder ?? followLinks(main);
    edit(target, (text) => withKeys(text, account, keys));
    // The keys may have gone elsewhere before the tenant changed which file is the main one.
    const emptied = { ...account, firstKeys: [] };
    for (const path of files)
      if (path !== target) edit(path, (text) => withKeys(text, emptied, []));
  });
}

/** Like cloud-init, this takes the first of sshd_config's files that is the user's alone. */
async function configuredFile({ name, home }: User): Promise<string> {
  const config = (await readIfPresent("/etc/ssh/sshd_config"))?.toString() ?? "";
  const general = config.split(/^[ \t]*Match[ \t]/im)[0] ?? "";
  const patterns = /^[ \t]*AuthorizedKeysFile[ \t=]+(.*)$/im.exec(general)?.[1] ?? "";
  const own = patterns.split(/\s+/).find((it) => /^[\w.]|%[hu]/.test(it) && it !== "none");
  return resolve(home, (own ?? USUAL_FILE).split("%h").join(home).split("%u").join(name));
}

/** `existsSync` would look with the real user's rights, which are root's. */
function exists(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** sshd follows links, so a key must be removed from the file that one leads to. */
function followLinks(path: string): string {
  if (!exists(path)) return path;
  const target = wellFormed(realpathSync(path));
  // A name that is not UTF-8 has now changed, and must not be taken for a file that is missing.
  statSync(target);
  return target;
}

/** Replaces a file whole. It is never written in place, so its hard links keep their content. */
function edit(path: string, change: (text: string) => string): void {
  const before = read(path);
  const after = change(before);
  if (after === before) return;
  // A missing home is not made, since it may be one that is not mounted yet.
  if (!exists(dirname(path))) mkdirSync(dirname(path), { mode: 0o700 });
  const draft = `${path}.${crypto.randomUUID()}.tmp`;
  const file = openSync(draft, "wx", 0o600);
  try {
    writeFileSync(file, Buffer.from(after, "latin1"));
    fsyncSync(file);
    if (read(path) !== before) throw failed(`${path} was changed meanwhile`);
    renameSync(draft, path);
  } finally {
    closeSync(file);
    rmSync(draft, { force: true });
  }
}

/** A missing file is empty. */
function read(path: string): string {
  let file: number;
  try {
    // Opening a pipe would otherwise wait for a writer.
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return "";
    throw error;
  }
  try {
    const stats = fstatSync(file);
    if (!stats.isFile()) throw failed(`${path} is not a regular file`);
    if (stats.size > LARGEST_BYTES) throw tooLarge(path, LARGEST_BYTES);
    // The files in /proc that describe this process have a size of zero, so none of them is read.
    const bytes = Buffer.alloc(stats.size);
    if (stats.size > 0 && readSync(file, bytes, 0, stats.size, 0) !== stats.size)
      throw failed(`${path} was changed meanwhile`);
    return bytes.toString("latin1");
  } finally {
    closeSync(file);
  }
}
