/** What an instance's record asks of its guest, in terms of neither provisioner. */
export interface Identity {
  hostname?: string | undefined;
  sshKeys?: string[] | undefined;
  admin?:
    | { name: string; passwordHash?: string | undefined; passwordLogin?: boolean | undefined }
    | undefined;
  /** A temporary disk to format and mount at each boot. */
  resourceDisk?: { device: string; mountPoint: string } | undefined;
  /** The selector's `os`, in its canonical spelling. */
  os?: string;
  /** Whether the guest is a stock image that fetches its seed from a URL. */
  hasSeedUrl?: boolean;
}

const HOST_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
export const HOSTNAME = new RegExp(`^${HOST_LABEL}(?:\\.${HOST_LABEL})*$`);
export const USER_NAME = /^[A-Za-z_][\w.-]{0,31}$/;

export const SUDO_RULE = "ALL=(ALL) NOPASSWD:ALL";
export const SSHD_DROP_INS = "/etc/ssh/sshd_config.d";
export const PERMIT_ROOT_PASSWORD = "PermitRootLogin yes\n";
