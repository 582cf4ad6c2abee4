import { basename } from "node:path";
import type { Command } from "commander";
import { toBase64 } from "../../../shared/base64.ts";
import { wrongCall } from "../../../shared/errors.ts";
import type { InstanceRecord } from "../../../shared/instances/record.ts";
import { limits } from "../../../shared/limits.ts";
import { parseLabelPairs } from "../../../shared/selector/selector.ts";
import {
  mergeRecords,
  type PartialRecord,
  parseAuthorizedKeys,
} from "../../../shared/sources/record.ts";
import { readBytes, readText } from "../../files.ts";
import { wholeRevision } from "../channel/revision.ts";
import { repeated, type SelectorOptions, selectorFields, withSelector } from "../options.ts";

const PASSWORD_HASH_FILE_BYTES = 4096;

export interface RecordOptions extends SelectorOptions {
  delivery?: InstanceRecord["delivery"];
  issuer?: string | undefined;
  measurement?: string[];
  revision?: string;
  hostname?: string;
  metaData?: string[];
  sshKeys?: string[];
  admin?: string | undefined;
  passwordHashFile?: string;
  passwordLogin?: boolean;
  networkConfig?: string;
  platform?: string[];
  userData?: string;
  reusableSeed?: boolean;
}

export function withRecordOptions(command: Command): Command {
  return withSelector(command)
    .option("--issuer <name>", "for attested delivery: the issuer in BOOTSEAL_ATTESTATION")
    .option(
      "--measurement <name=value>",
      "pin the image; repeat a name to allow several values",
      repeated,
    )
    .option("--revision <digest>", "render from this revision; its start is enough")
    .option("--hostname <name>", "short, or fully qualified")
    .option("--meta-data <name=value>", "extra meta-data, not secret; may be repeated", repeated)
    .option("--ssh-keys <file>", "a .pub or authorized_keys file; may be repeated", repeated)
    .option("--admin <name>", "the user who gets the keys and sudo; default: the image's own")
    .option("--password-hash-file <file>", "the admin's password, as openssl passwd -6 prints it")
    .option("--password-login", "let sshd accept that password")
    .option("--network-config <file>", "version 1 or 2")
    .option("--platform <file>", "a file of the instance's own layer; may be repeated", repeated)
    .option("--user-data <file>", "the tenant's, sent byte for byte")
    .option(
      "--reusable-seed",
      "keep the seed URL open, for a machine whose every boot is a first one",
    )
    .option("--no-reusable-seed", "close it once the guest has reported, as is the default");
}

/** Lays the options over the `imported` record, to make a whole one. */
export async function recordFromOptions(
  options: RecordOptions,
  imported: PartialRecord = {},
): Promise<InstanceRecord> {
  const { delivery, issuer, measurement, admin, passwordHashFile, passwordLogin } = options;
  if (!(admin || imported.admin?.name) && (passwordHashFile || passwordLogin))
    throw wrongCall("a password needs --admin");
  if (delivery === "attested" && !issuer) throw wrongCall("attested delivery needs --issuer");
  if (delivery !== "attested" && (issuer || measurement))
    throw wrongCall("--issuer and --measurement need --delivery attested");
  // In a new record, an empty name means that there is none.
  const named = { ...options, admin: admin || undefined, issuer: issuer || undefined };
  return mergeRecords(imported, await fieldsFromOptions(named));
}

/** Reads the files that the options name. A field that no option names is undefined. */
export async function fieldsFromOptions(options: RecordOptions): Promise<PartialRecord> {
  const { delivery, revision, hostname, issuer, passwordHashFile, passwordLogin } = options;
  const passwordHash =
    passwordHashFile && (await readText(passwordHashFile, PASSWORD_HASH_FILE_BYTES)).trim();
  return {
    delivery,
    selector: ifAny(selectorFields(options)),
    sshKeys: options.sshKeys && (await readSshKeys(options.sshKeys)),
    attestation: ifAny({
      issuer,
      measurement: options.measurement && parsePins(options.measurement),
    }),
    revision: revision === undefined ? undefined : await wholeRevision(revision),
    hostname,
    metaData: options.metaData && parseLabelPairs(options.metaData),
    admin: ifAny({ name: options.admin, passwordHash, passwordLogin }),
    networkConfig:
      options.networkConfig && (await readText(options.networkConfig, limits.networkConfigBytes)),
    platform: options.platform && (await readPlatformFiles(options.platform)),
    userData: options.userData && toBase64(await readBytes(options.userData, limits.userDataBytes)),
    reusableSeed: options.reusableSeed,
    // An update may give part of the admin or of the attestation. The broker checks the whole.
  } as PartialRecord;
}

function ifAny<Fields extends object>(fields: Fields): Fields | undefined {
  return Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
}

function parsePins(pairs: string[]): Record<string, string[]> {
  const pins = new Map<string, string[]>();
  for (const [name, value] of pairs.flatMap((pair) => Object.entries(parseLabelPairs([pair]))))
    pins.set(name, [...(pins.get(name) ?? []), value]);
  return Object.fromEntries(pins);
}

async function readSshKeys(paths: string[]): Promise<string[]> {
  const files = await Array.fromAsync(paths, async (path) =>
    parseAuthorizedKeys(path, await readText(path, limits.sshKeys * limits.sshKeyBytes)),
  );
  return files.flat();
}

async function readPlatformFiles(paths: string[]): Promise<Record<string, string>> {
  const files = new Map<string, string>();
  for (const path of paths) {
    if (files.has(basename(path)))
      throw wrongCall(`two platform files are named ${basename(path)}`);
    files.set(basename(path), await readText(path, limits.layerBytes));
  }
  return Object.fromEntries(files);
}
