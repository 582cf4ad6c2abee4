import { basename } from "node:path";
import type { Command } from "commander";
import { BootsealError, type Fault } from "../../shared/errors.ts";
import type { InstanceRecord } from "../../shared/instances/record.ts";
import { keyLines, sshKeyFault } from "../../shared/instances/ssh-keys.ts";
import { formatBytes, limits } from "../../shared/limits.ts";
import { parseLabelPairs } from "../../shared/selector/selector.ts";
import { readBytes, readText } from "../files.ts";
import { repeated, type SelectorOptions, selectorFields, withSelector } from "./options.ts";

export interface RecordOptions extends SelectorOptions {
  delivery: InstanceRecord["delivery"];
  revision?: string;
  hostname?: string;
  metaData?: string[];
  sshKeys?: string[];
  admin?: string;
  passwordHashFile?: string;
  passwordLogin?: boolean;
  networkConfig?: string;
  platform?: string[];
  userData?: string;
}

export function withRecordOptions(command: Command): Command {
  return withSelector(command)
    .option("--revision <digest>", "render from this revision; default: the instance's own, or the channel's")
    .option("--hostname <name>", "short, or fully qualified")
    .option("--meta-data <name=value>", "extra meta-data, not secret; may be repeated", repeated)
    .option("--ssh-keys <file>", "a .pub or authorized_keys file; may be repeated", repeated)
    .option("--admin <name>", "the user who gets the keys and sudo; default: the image's own")
    .option("--password-hash-file <file>", "the admin's password, as openssl passwd -6 prints it")
    .option("--password-login", "let sshd accept that password")
    .option("--network-config <file>", "version 1 or 2")
    .option("--platform <file>", "a file of the instance's own layer; may be repeated", repeated)
    .option("--user-data <file>", "the tenant's, sent byte for byte");
}

export async function recordFromOptions(options: RecordOptions): Promise<InstanceRecord> {
  const { delivery, revision, hostname, admin, passwordHashFile, passwordLogin } = options;
  if (!admin && (passwordHashFile || passwordLogin))
    throw new BootsealError("usage", "a password needs --admin");
  const passwordHash = passwordHashFile && (await readText(passwordHashFile)).trim();
  return {
    delivery,
    selector: selectorFields(options) as InstanceRecord["selector"],
    revision,
    hostname,
    metaData: options.metaData && parseLabelPairs(options.metaData),
    sshKeys: options.sshKeys && (await readSshKeys(options.sshKeys)),
    admin: admin ? { name: admin, passwordHash, passwordLogin } : undefined,
    networkConfig: options.networkConfig && (await readText(options.networkConfig)),
    platform: options.platform && (await readPlatformFiles(options.platform)),
    userData: options.userData && (await readUserData(options.userData)),
  };
}

/** The keys in one authorized_keys text. Faults are named by `origin` and line. */
export function parseAuthorizedKeys(origin: string, text: string): string[] {
  const lines = keyLines(text);
  const faults = lines.flatMap(({ key, line }): Fault[] => {
    const message = sshKeyFault(key);
    return message ? [{ field: `${origin}:${line}`, message }] : [];
  });
  if (lines.length === 0) throw new BootsealError("invalid-file", `${origin} has no key in it`);
  if (faults.length > 0)
    throw new BootsealError("invalid-file", `${origin} has a key that OpenSSH would not accept`, { faults });
  return lines.map(({ key }) => key);
}

async function readSshKeys(paths: string[]): Promise<string[]> {
  return (
    await Promise.all(paths.map(async (path) => parseAuthorizedKeys(path, await readText(path))))
  ).flat();
}

async function readPlatformFiles(paths: string[]): Promise<Record<string, string>> {
  const files = new Map<string, string>();
  for (const path of paths) {
    if (files.has(basename(path)))
      throw new BootsealError("usage", `two platform files are named ${basename(path)}`);
    files.set(basename(path), await readText(path));
  }
  return Object.fromEntries(files);
}

async function readUserData(path: string): Promise<string> {
  const bytes = await readBytes(path);
  if (bytes.length <= limits.userDataBytes) return Buffer.from(bytes).toString("base64");
  throw new BootsealError(
    "too-large",
    `${path} passes the limit of ${formatBytes(limits.userDataBytes)} for user-data`,
  );
}
