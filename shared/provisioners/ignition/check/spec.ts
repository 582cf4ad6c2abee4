import {
  customPinRule,
  diskRule,
  filesystemRule,
  luksRule,
  partitionRule,
  raidRule,
} from "./disk-rules.ts";
import {
  hardLinkRule,
  overwriteRule,
  ownerRule,
  throughLinkRule,
  unitPathRule,
} from "./file-rules.ts";
import { includeRule, resourceRule } from "./resource-rules.ts";
import type { ConfigRule, Shape, Spec, TextCheck } from "./shape.ts";
import * as checks from "./text-checks.ts";
import { checkUnitFile } from "./unit-file.ts";
import { checkSource, checkWebUrl } from "./urls.ts";
import { fieldsOf, numberOf, textOf } from "./value.ts";

// This file describes an Ignition config of specs 3.0 to 3.6. Its facts are those of
// config/v3_N/types in Ignition's source.

const boolean: Shape = { type: "boolean" };
const number: Shape = { type: "whole number" };
const string: Shape = { type: "string" };
const checked = (check: TextCheck): Shape => ({ ...string, check });
const required = (shape: Shape): Shape => ({ ...shape, required: true });
const since = (spec: Spec, shape: Shape): Shape => ({ ...shape, since: spec });
const object = (fields: Record<string, Shape>, ...rules: ConfigRule[]): Shape => ({
  type: "object",
  fields: new Map(Object.entries(fields)),
  rules,
});
const listOf = (item: Shape): Shape => ({ type: "list", item });
const setOf = (item: Shape): Shape => ({ ...listOf(item), identify: textOf });
const listBy = (key: string, item: Shape): Shape => ({
  ...listOf(item),
  identify: (entry) => textOf(fieldsOf(entry)[key]),
});

const name = required(string);
const path = required(checked(checks.absolutePath));
const mode: Shape = { ...number, check: checks.mode };
const compression = checked(checks.compression);
const source = checked(checkSource);
const webUrl = checked(checkWebUrl);
const guid = checked(checks.guid);

/** Something that Ignition fetches. */
function resource(differences: Record<string, Shape> = {}): Shape {
  const fields = {
    source,
    compression,
    httpHeaders: since(1, listBy("name", object({ name, value: checked(checks.headerValue) }))),
    verification: object({ hash: checked(checks.hash) }),
  };
  return object({ ...fields, ...differences }, resourceRule);
}

const included = { ...resource(), rules: [] };
const authority = resource({ source: required(source), compression: since(1, compression) });
const ignition = object({
  version: string,
  config: object({ merge: listOf(included), replace: included }, includeRule),
  timeouts: object({ httpResponseHeaders: number, httpTotal: number }),
  security: object({ tls: object({ certificateAuthorities: listBy("source", authority) }) }),
  proxy: since(1, object({ httpProxy: webUrl, httpsProxy: webUrl, noProxy: setOf(string) })),
});

const account = { name, passwordHash: string, system: boolean, shouldExist: since(2, boolean) };
const user = object({
  ...account,
  sshAuthorizedKeys: setOf(string),
  uid: number,
  gecos: string,
  homeDir: string,
  noCreateHome: boolean,
  primaryGroup: string,
  groups: setOf(string),
  noUserGroup: boolean,
  noLogInit: boolean,
  shell: string,
});
const passwd = object({
  users: listBy("name", user),
  groups: listBy("name", object({ ...account, gid: number })),
});

const owner = object({ id: number, name: string }, ownerRule);

/** A list of files, directories or links. */
function nodes(fields: Record<string, Shape>, ...rules: ConfigRule[]): Shape {
  const node = object({ path, overwrite: boolean, user: owner, group: owner, ...fields }, ...rules);
  return { ...listBy("path", node), namespace: "paths" };
}

const partition = object(
  {
    label: checked(checks.partitionLabel),
    number,
    sizeMiB: number,
    startMiB: number,
    typeGuid: guid,
    guid,
    wipePartitionEntry: boolean,
    shouldExist: boolean,
    resize: since(2, boolean),
  },
  partitionRule,
);
const partitions: Shape = {
  ...listOf(partition),
  identify: ({ fields }) =>
    numberOf(fields?.number)
      ? `number ${textOf(fields?.number)}`
      : `label ${textOf(fields?.label)}`,
};
const disk = object({ device: path, wipeTable: boolean, partitions }, diskRule);
const raid = object(
  {
    name,
    level: required(checked(checks.raidLevel)),
    devices: required(setOf(path)),
    spares: number,
    options: listOf(string),
  },
  raidRule,
);
const filesystem = object(
  {
    device: path,
    format: checked(checks.filesystemFormat),
    path: checked(checks.absolutePath),
    wipeFilesystem: boolean,
    label: string,
    uuid: string,
    options: listOf(string),
    mountOptions: since(1, listOf(string)),
  },
  filesystemRule,
);
const tang = object({
  url: required(webUrl),
  thumbprint: required(string),
  advertisement: since(4, checked(checks.advertisement)),
});
const clevis = object({
  tang: listBy("url", tang),
  tpm2: boolean,
  threshold: number,
  custom: object(
    { pin: checked(checks.clevisPin), config: string, needsNetwork: boolean },
    customPinRule,
  ),
});
const luks = object(
  {
    name: required(checked(checks.luksName)),
    device: path,
    keyFile: resource(),
    label: checked(checks.luksLabel),
    uuid: string,
    options: listOf(string),
    wipeVolume: boolean,
    clevis,
    discard: since(4, boolean),
    openOptions: since(4, setOf(string)),
    cex: since(5, object({ enabled: boolean })),
  },
  luksRule,
);
const storage = object(
  {
    disks: listBy("device", disk),
    raid: listBy("name", raid),
    filesystems: listBy("device", filesystem),
    files: nodes(
      { mode, contents: resource(), append: listOf(resource({ source: required(source) })) },
      overwriteRule,
    ),
    directories: nodes({ mode }),
    links: nodes({ target: required(string), hard: boolean }),
    luks: since(2, listBy("name", luks)),
  },
  throughLinkRule,
  hardLinkRule,
);

const contents = checked(checkUnitFile);
const unit = object({
  name: required(checked(checks.unitName)),
  enabled: boolean,
  mask: boolean,
  contents,
  dropins: listBy("name", object({ name: required(checked(checks.dropInName)), contents })),
});

const argumentList: Shape = { ...setOf(string), namespace: "kernelArguments" };

export const CONFIG: Shape = object(
  {
    ignition,
    passwd,
    storage,
    systemd: object({ units: listBy("name", unit) }),
    kernelArguments: since(3, object({ shouldExist: argumentList, shouldNotExist: argumentList })),
  },
  unitPathRule,
);
