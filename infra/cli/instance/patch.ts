import { type Command, InvalidArgumentError } from "commander";
import * as z from "zod/mini";
import { wrongCall } from "../../../shared/errors.ts";
import type { InstanceView } from "../../../shared/instances/view.ts";
import { isObject } from "../../../shared/is-object.ts";
import { limits } from "../../../shared/limits.ts";
import { parseJson } from "../../../shared/parse.ts";
import { fold } from "../../../shared/selector/aliases.ts";
import { mergeRecords, type PartialRecord } from "../../../shared/sources/record.ts";
import { readText } from "../../files.ts";
import { refuseEmptySelector } from "../options.ts";
import { say } from "../output.ts";
import type { AzureOptions } from "./azure.ts";
import { fieldsFromOptions, type RecordOptions } from "./record.ts";

/** An RFC 7396 merge patch: an object merges, null removes, and anything else replaces. */
type Patch = Record<string, unknown>;

interface Removal {
  /** The field as the operator wrote it. */
  name: string;
  path: string[];
}

export interface PatchOptions {
  patch?: string;
  unset?: Removal[];
}

/** The path in a record of each field that --unset can name. */
const FIELDS = new Map([
  ["release", ["selector", "release"]],
  ["arch", ["selector", "arch"]],
  ["variant", ["selector", "variant"]],
  ["hostname", ["hostname"]],
  ["ssh-keys", ["sshKeys"]],
  ["admin", ["admin"]],
  ["password", ["admin", "passwordHash"]],
  ["password-login", ["admin", "passwordLogin"]],
  ["network-config", ["networkConfig"]],
  ["user-data", ["userData"]],
]);
/** --unset can remove each of these maps whole, or one entry of it. */
const MAPS = new Map([
  ["label", ["selector", "labels"]],
  ["meta-data", ["metaData"]],
  ["platform", ["platform"]],
  ["measurement", ["attestation", "measurement"]],
]);
const REMOVABLE = [...FIELDS.keys(), ...MAPS.keys().map((name) => `${name}[.NAME]`)].join(", ");

export function withPatchOptions(command: Command): Command {
  return command
    .option(
      "--unset <field>",
      `remove one of ${REMOVABLE}; may be repeated`,
      (name, earlier: Removal[] = []) => [...earlier, parseRemoval(name)],
    )
    .option("--patch <file>", "a JSON merge patch of the record; other options win")
    .addHelpText("after", "\nA field that you do not name keeps its value, whatever its default.");
}

function parseRemoval(name: string): Removal {
  const [, field = "", entry] = /^([^.]*)(?:\.(.+))?$/s.exec(name) ?? [];
  const path = FIELDS.get(name) ?? MAPS.get(field)?.concat(entry ?? []);
  if (path) return { name, path };
  throw new InvalidArgumentError(`It must be one of ${REMOVABLE}.`);
}

/**
 * Builds the patch that changes `current` as the options ask. Each of these wins over the one before:
 * the `imported` record, the patch file, and the options.
 */
export async function patchFromOptions(
  options: PatchOptions & RecordOptions & AzureOptions,
  imported: PartialRecord | undefined,
  current: InstanceView,
): Promise<Patch> {
  refuseEmptySelector(options);
  const given = await fieldsFromOptions(options);
  const join = (base: Patch, top: Patch): Patch => overlay(base, respellLabels(top, current));
  let patch = [
    // An import that has no keys must not remove the record's.
    { ...imported, sshKeys: imported?.sshKeys?.length ? imported.sshKeys : undefined },
    options.patch ? await readPatch(options.patch) : {},
    { ...given, sshKeys: given.sshKeys && mergeRecords(imported ?? {}, given).sshKeys },
    options.resourceDisk ? {} : { resourceDisk: null },
  ].reduce<Patch>(join, {});

  for (const { name, path } of options.unset ?? []) {
    if (valueAt(given, path) !== undefined) throw wrongCall(`${name} is both set and unset`);
    // The broker shows whether there is a password, but not its hash.
    const isStored =
      name === "password" ? current.admin?.hasPassword : valueAt(current, path) !== undefined;
    if (isStored || valueAt(patch, path) !== undefined) patch = join(patch, removing(path));
    else say(`${current.id} has no ${name} to remove.`);
    // A record that lets sshd accept a password must have one.
    if (isStored && name === "password") patch = join(patch, { admin: { passwordLogin: null } });
  }
  return patch;
}

function removing([key = "", ...rest]: string[]): Patch {
  return { [key]: rest.length > 0 ? removing(rest) : null };
}

function valueAt(record: object, path: string[]): unknown {
  return path.reduce<unknown>((value, key, depth) => {
    if (!isObject(value)) return undefined;
    const name = path[depth - 1] === "labels" ? spellingIn(value, key) : key;
    return Object.hasOwn(value, name) ? value[name] : undefined;
  }, record);
}

/** Letter case means nothing in a label's name, but a patch must spell it as the record does. */
function respellLabels(patch: Patch, { selector }: InstanceView): Patch {
  const labels = valueAt(patch, ["selector", "labels"]);
  if (!isObject(labels)) return patch;
  const entries = Object.entries(labels).map(([name, value]) => [
    spellingIn(selector.labels ?? {}, name),
    value,
  ]);
  return {
    ...patch,
    selector: { ...(patch.selector as Patch), labels: Object.fromEntries(entries) },
  };
}

function spellingIn(labels: object, name: string): string {
  return Object.keys(labels).find((it) => fold(it) === fold(name)) ?? name;
}

/** Joins two patches. Their nulls stay, since it is the broker that acts on them. */
function overlay(base: Patch, top: Patch): Patch {
  const joined = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(top)) {
    const under = joined.get(key);
    // A merge patch cannot both empty a map and add to it. Without the null, old entries stay.
    if (under === null && isObject(value)) throw wrongCall(`${key} is both removed and changed`);
    if (value !== undefined)
      joined.set(key, isObject(under) && isObject(value) ? overlay(under, value) : value);
  }
  return Object.fromEntries(joined);
}

async function readPatch(path: string): Promise<Patch> {
  const text = await readText(path, limits.instanceBodyBytes);
  return parseJson(z.custom<Patch>(isObject, "must be an object"), text, "invalid-file", path);
}
