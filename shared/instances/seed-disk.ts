import { load } from "js-yaml";
import { fromBase64 } from "../base64.ts";
import { failed, quoted } from "../errors.ts";
import { checkCloudConfig } from "../provisioners/cloud-init/check/cloud-config.ts";
import { SourceFile } from "../source-file.ts";
import { member, readYaml } from "../yaml/read.ts";
import { toYaml } from "../yaml/value.ts";
import type { Seed } from "./instance.ts";
import type { InstanceView } from "./view.ts";

export interface DiskLayout {
  /** The volume label, by which cloud-init finds the disk. */
  label: string;
  files: Record<string, string | Uint8Array>;
}

export const NETWORK_DROP_IN = "/etc/cloud/cloud.cfg.d/50-bootseal-network.cfg";
const NETWORK_CONTENT = "/content/0000";
// cloud-init acts on these in meta_data.json, though NoCloud gives them no such meaning.
const OPENSTACK_KEYS = ["uuid", "hostname", "files", "meta", "random_seed"];

/** The files of each format of seed disk. `instance` must have been read with its secrets. */
export const LAYOUTS = {
  nocloud: (instance, seed) => ({
    label: "cidata",
    files: {
      "meta-data": seed["meta-data"],
      // cloud-init passes over a disk that lacks this file, even if it would be empty.
      "user-data": userDataOf(instance),
      "vendor-data": seed["vendor-data"],
      ...(seed["network-config"] && { "network-config": seed["network-config"] }),
    },
  }),
  "config-drive": (instance, seed) => ({
    label: "config-2",
    files: {
      "openstack/latest/meta_data.json": JSON.stringify(openStackMetaData(instance, seed)),
      "openstack/latest/user_data": userDataOf(instance),
      "openstack/latest/vendor_data.json": JSON.stringify({ "cloud-init": seed["vendor-data"] }),
      [`openstack${NETWORK_CONTENT}`]: networkDropIn(seed["network-config"]),
    },
  }),
} satisfies Record<string, (instance: InstanceView, seed: Seed) => DiskLayout>;

function userDataOf({ userData }: InstanceView): Uint8Array {
  return fromBase64(userData?.content ?? "");
}

function openStackMetaData(
  { id, hostname, sshKeys, metaData = {} }: InstanceView,
  seed: Seed,
): object {
  const taken = OPENSTACK_KEYS.find((key) => Object.hasOwn(metaData, key));
  if (taken) {
    throw failed(
      `the meta-data key ${quoted(taken)} means something else on a config drive; rename it, or use --format nocloud`,
    );
  }
  // The seed's labels include the broker's defaults, which the record's do not.
  const { labels } = load(seed["meta-data"]) as { labels?: unknown };
  return {
    labels,
    ...metaData,
    uuid: id,
    hostname,
    public_keys: { ...[...new Set(sshKeys)] },
    files: [{ path: NETWORK_DROP_IN, content_path: NETWORK_CONTENT }],
  };
}

/**
 * Returns the network-config as a drop-in for cloud.cfg.d. A config drive has no place for a
 * network-config, and its own network_data.json can express only part of one. But cloud-init writes
 * a drive's `files`, and reads its settings again, before it sets up the network. An empty drop-in
 * clears the one that a cloned VM has from its original.
 */
function networkDropIn(networkConfig: string): string {
  const file = new SourceFile("network-config", networkConfig);
  const root = networkConfig && readYaml(file);
  return root
    ? toYaml({ network: checkCloudConfig(file, member(root, "network") ?? root) })
    : "{}\n";
}
