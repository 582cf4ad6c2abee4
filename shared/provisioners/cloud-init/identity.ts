import { filesOf, type Layer, type LayerFile } from "../../catalog/catalog.ts";
import { isMap, toValueMap, type ValueMap } from "../../yaml/value.ts";
import { type Identity, PERMIT_ROOT_PASSWORD, SSHD_DROP_INS, SUDO_RULE } from "../identity.ts";
import resourceDiskScript from "../resource-disk.sh";
import keepSeed from "./keep-seed.sh";
import { isConfigTemplate } from "./merge.ts";

// These keys of a cloud-config say who the default user is, and what opens that account.
const DEFAULT_USER_KEYS = ["user", "password", "ssh_authorized_keys", "ssh_import_id"];

/** The hostname and the keys are not here, since they travel in meta-data. */
export function renderIdentity(identity: Identity): Pick<Layer, "files" | "replace"> {
  const { admin, resourceDisk: disk, hasSeedUrl } = identity;
  const content = JSON.stringify(admin ? adminConfig(admin) : {});
  const files: LayerFile[] = [{ name: "identity", kind: "cloud-config", content }];
  if (disk) {
    const script = resourceDiskScript.replace("\n", `\nset -- ${disk.device} ${disk.mountPoint}\n`);
    files.push({ name: "resource-disk", kind: "boothook", content: script });
  }
  if (hasSeedUrl) files.push({ name: "keep-seed", kind: "boothook", content: keepSeed });
  // A catalog's passwords and keys were not meant for whoever the admin turns out to be.
  return { files, replace: admin ? DEFAULT_USER_KEYS.map((key) => [key]) : [] };
}

function adminConfig({
  name,
  passwordHash,
  passwordLogin = false,
}: NonNullable<Identity["admin"]>): ValueMap {
  const isRoot = name === "root";
  const path = `${SSHD_DROP_INS}/zz-bootseal.conf`;
  return toValueMap({
    user: {
      name,
      lock_passwd: !passwordHash,
      // Unlike passwd, this key also applies to a user that the image already has.
      hashed_passwd: passwordHash,
      sudo: isRoot ? undefined : SUDO_RULE,
    },
    ssh_pwauth: passwordLogin,
    disable_root: isRoot ? false : undefined,
    write_files:
      isRoot && passwordLogin
        ? [{ path, permissions: "0600", content: PERMIT_ROOT_PASSWORD }]
        : undefined,
  });
}

/**
 * Splits from the settings what the part handler needs to know of accounts and host names. There is
 * no `identity` if there is no record and no layer names a user.
 *
 * The admin's account moves out of the settings, since cloud-init would mix it with a tenant's
 * `user`. Only its name stays, so that the SSH keys open that account even if the handler cannot run.
 */
export function splitIdentity(
  merged: ValueMap,
  layers: Layer[],
  record: Identity | undefined,
): { settings: ValueMap; identity?: ValueMap } {
  const identity = record ? { is_registered: "true" } : {};
  const admin = record?.admin;
  if (!admin) {
    const hasUsers =
      merged.user ??
      merged.users ??
      filesOf(layers, isConfigTemplate).some(({ content }) => content.includes("user"));
    return { settings: merged, ...((record || hasUsers) && { identity }) };
  }
  const { account = [], rest = [] } = Object.groupBy(Object.entries(merged), ([key]) =>
    DEFAULT_USER_KEYS.includes(key) ? "account" : "rest",
  );
  const named = toValueMap({ name: admin.name });
  // The instance's own files may have changed the user, or put something else in its place.
  const user = isMap(merged.user) ? { ...named, ...merged.user } : named;
  return {
    settings: { ...Object.fromEntries(rest), user: named },
    identity: { ...identity, admin: { ...Object.fromEntries(account), user } },
  };
}
