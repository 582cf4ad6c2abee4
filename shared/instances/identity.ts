import { toBytes } from "../bytes.ts";
import { dataUrl, IGNITION_SPEC } from "../render/ignition.ts";
import { toValueMap, type ValueMap } from "../render/value.ts";

/** Who an instance is and who may log in, in terms of neither provisioner. */
export interface Identity {
  hostname?: string | undefined;
  sshKeys?: string[] | undefined;
  admin?:
    | { name: string; passwordHash?: string | undefined; passwordLogin?: boolean | undefined }
    | undefined;
}

const HOST_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
export const HOSTNAME = new RegExp(`^${HOST_LABEL}(?:\\.${HOST_LABEL})*$`);
export const USER_NAME = /^[A-Za-z_][\w.-]{0,31}$/;

const SUDO_RULE = "ALL=(ALL) NOPASSWD:ALL";
// sshd keeps the first value that it reads, so this must sort before the distribution's own drop-ins.
const SSHD_DROP_IN = "/etc/ssh/sshd_config.d/10-bootseal.conf";
const PERMIT_ROOT_PASSWORD = "PermitRootLogin yes\n";

/** The hostname and keys travel in meta-data. `user`, unlike `users`, survives a tenant's own list. */
export function identityCloudConfig({ admin }: Identity): ValueMap {
  if (!admin) return {};
  const isRoot = admin.name === "root";
  return toValueMap({
    user: {
      name: admin.name,
      lock_passwd: !admin.passwordHash,
      // Unlike passwd, this also applies to a user that the image already has.
      hashed_passwd: admin.passwordHash,
      sudo: isRoot ? undefined : SUDO_RULE,
    },
    ssh_pwauth: admin.passwordLogin ?? false,
    disable_root: isRoot ? false : undefined,
    write_files:
      isRoot && admin.passwordLogin
        ? [{ path: SSHD_DROP_IN, permissions: "0600", content: PERMIT_ROOT_PASSWORD }]
        : undefined,
  });
}

/** Returns nothing when there is nothing to set. */
export function identityIgnition(
  { hostname, sshKeys = [], admin }: Identity,
  os: string,
): string | undefined {
  const files = hostname ? [ignitionFile("/etc/hostname", 0o644, `${hostname}\n`)] : [];
  if (admin) {
    const isRoot = admin.name === "root";
    const passwords = `PasswordAuthentication ${admin.passwordLogin ? "yes" : "no"}\n`;
    files.push(
      ignitionFile(
        SSHD_DROP_IN,
        0o600,
        passwords + (isRoot && admin.passwordLogin ? PERMIT_ROOT_PASSWORD : ""),
      ),
    );
    // A rule and not a group: distributions disagree on the group, and a missing one fails the boot.
    if (!isRoot)
      files.push(ignitionFile("/etc/sudoers.d/50-bootseal", 0o440, `"${admin.name}" ${SUDO_RULE}\n`));
  }
  const user = {
    name: admin?.name ?? defaultIgnitionUser(os),
    passwordHash: admin?.passwordHash,
    // Ignition refuses a repeated key.
    sshAuthorizedKeys: [...new Set(sshKeys)],
  };
  const users = admin || sshKeys.length > 0 ? [user] : [];
  if (users.length + files.length === 0) return undefined;
  return JSON.stringify({ ignition: { version: IGNITION_SPEC }, passwd: { users }, storage: { files } });
}

/** SUSE's images have no user but root. CoreOS and its descendants have core. */
function defaultIgnitionUser(os: string): string {
  return /^(?:opensuse|sle|sl-micro|suse)/.test(os) ? "root" : "core";
}

// No hash or compression: a tenant who overrides the file would inherit them.
export function ignitionFile(path: string, mode: number, content: string): object {
  return { path, mode, overwrite: true, contents: { source: dataUrl(toBytes(content)) } };
}
