import { type Identity, PERMIT_ROOT_PASSWORD, SSHD_DROP_INS, SUDO_RULE } from "../identity.ts";
import resourceDiskScript from "../resource-disk.sh";
import { fileEntry, ignitionConfig, serviceEntry } from "./config.ts";

const PASSWORDS_ON = "PasswordAuthentication yes\n";
// On Flatcar and SUSE, PAM would still ask for the password by the second method.
const PASSWORDS_OFF = "PasswordAuthentication no\nKbdInteractiveAuthentication no\n";
const SUSE = /^(?:opensuse|sle|sl-micro|suse)/;
const LONGEST_KERNEL_HOSTNAME = 64;
const SCRIPT_PATH = "/etc/bootseal/resource-disk.sh";

/** The configs for an identity, by file name. One that has nothing to set is undefined. */
export function identityConfigs(identity: Identity): Record<string, string | undefined> {
  const disk = identity.resourceDisk;
  return {
    "identity.ign": accountConfig(identity),
    "resource-disk.ign": disk && resourceDiskConfig(`${disk.device} ${disk.mountPoint}`),
  };
}

/** SUSE's images have no user but root. CoreOS and its descendants have core. */
export function defaultUser(os: string): string {
  return SUSE.test(os) ? "root" : "core";
}

function accountConfig({ hostname, sshKeys = [], admin, os = "" }: Identity): string | undefined {
  // Like cloud-init, this keeps the first label of a name that is too long.
  const name =
    hostname && (hostname.length <= LONGEST_KERNEL_HOSTNAME ? hostname : hostname.split(".")[0]);
  const files = name ? [fileEntry("/etc/hostname", 0o644, `${name}\n`)] : [];
  if (admin) {
    const isRoot = admin.name === "root";
    const passwordsOn = PASSWORDS_ON + (isRoot ? PERMIT_ROOT_PASSWORD : "");
    files.push(fileEntry(sshdDropIn(os), 0o600, admin.passwordLogin ? passwordsOn : PASSWORDS_OFF));
    // Distributions disagree on the group for sudo, and naming a missing group fails the boot.
    if (!isRoot)
      files.push(fileEntry("/etc/sudoers.d/50-bootseal", 0o440, `"${admin.name}" ${SUDO_RULE}\n`));
  }
  const user = {
    name: admin?.name ?? defaultUser(os),
    passwordHash: admin?.passwordHash,
    // Ignition refuses a repeated key.
    sshAuthorizedKeys: [...new Set(sshKeys)],
  };
  const users = admin || sshKeys.length > 0 ? [user] : [];
  if (users.length + files.length === 0) return undefined;
  return ignitionConfig({ passwd: { users }, storage: { files } });
}

/**
 * sshd keeps the first value that it reads. So this name sorts as late as it can, for the tenant's
 * files to win. It still comes before Fedora CoreOS's 40-disable-passwords.conf, and before
 * Flatcar's 9999999gentoo-pam.conf.
 */
function sshdDropIn(os: string): string {
  const rank = SUSE.test(os) ? "zz" : os === "flatcar" ? "999" : "40-default";
  return `${SSHD_DROP_INS}/${rank}-bootseal.conf`;
}

/** This is a unit, since Ignition's own storage section runs once and fails on a missing disk. */
function resourceDiskConfig(scriptArguments: string): string {
  const service = serviceEntry("bootseal-resource-disk.service", [
    "[Unit]",
    "Description=Format and mount the resource disk",
    "[Service]",
    "Type=oneshot",
    "RemainAfterExit=yes",
    `ExecStart=/bin/sh ${SCRIPT_PATH} ${scriptArguments}`,
  ]);
  return ignitionConfig({
    storage: { files: [fileEntry(SCRIPT_PATH, 0o644, resourceDiskScript)] },
    systemd: { units: [service] },
  });
}
