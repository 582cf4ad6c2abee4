import type { YamlNode } from "./yaml.ts";

export type JsonType = "boolean" | "whole number" | "string" | "list" | "object";

// A key has one type wherever it appears in specs 3.0 to 3.6, except for the three that are listed twice.
const KEYS_BY_TYPE: Record<JsonType, string> = {
  boolean: `discard enabled hard mask needsNetwork noCreateHome noLogInit noUserGroup overwrite resize shouldExist
    system tpm2 wipeFilesystem wipePartitionEntry wipeTable wipeVolume`,
  "whole number": "gid httpResponseHeaders httpTotal id mode number sizeMiB spares startMiB threshold uid",
  string: `advertisement compression config contents device format gecos guid hash homeDir httpProxy httpsProxy label
    level name passwordHash path pin primaryGroup shell source target thumbprint typeGuid url uuid value version`,
  list: `append certificateAuthorities devices directories disks dropins files filesystems groups httpHeaders links
    luks merge mountOptions noProxy openOptions options partitions raid shouldExist shouldNotExist
    sshAuthorizedKeys tang units users`,
  object: `cex clevis config contents custom group ignition kernelArguments keyFile passwd proxy replace security
    storage systemd timeouts tls user verification`,
};

const PAIRS = Object.entries(KEYS_BY_TYPE).flatMap(([type, keys]) =>
  keys.split(/\s+/).map((key) => ({ key, type })),
);

export const SECTIONS = ["ignition", "kernelArguments", "passwd", "storage", "systemd"];
export const IGNITION_KEYS: readonly string[] = PAIRS.map(({ key }) => key);
export const TYPES_OF_KEY = Map.groupBy(PAIRS, ({ key }) => key);

export function jsonTypeOf(node: YamlNode): JsonType | undefined {
  if (node.kind !== "scalar") return node.kind === "map" ? "object" : "list";
  return ({ bool: "boolean", int: "whole number", str: "string" } as Partial<Record<string, JsonType>>)[
    node.type
  ];
}
