import { type Bytes, toBytes } from "../../bytes.ts";
import { quoted } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { HOSTNAME, type Identity, USER_NAME } from "../../provisioners/identity.ts";
import { refuse } from "../input.ts";
import type { Imds } from "./imds.ts";
import type { Ovf } from "./ovf.ts";
import { authorizedKeys } from "./public-keys.ts";
import { type Protection, reveal, revealTenantData } from "./secrets.ts";
import { sha512Crypt } from "./sha512-crypt.ts";

// WALinuxAgent's udev rules make this link, and Fedora CoreOS and Flatcar ship them.
const RESOURCE_DISK = {
  device: "/dev/disk/azure/resource",
  mountPoint: "/mnt/resource",
};
// cloud-init and WALinuxAgent put this in place of the password when they save the OVF.
const REDACTED = "REDACTED";
// The hash's cost grows with the square of the length. Azure itself allows 72 characters.
const PASSWORD_BYTES = 256;

interface AzureSources {
  imds?: Imds | undefined;
  ovf?: Ovf | undefined;
  /** Given only in the VM itself, since nothing else can decrypt its secrets. */
  protection?: Protection | undefined;
  warn(message: string): void;
}

/** Where both sources give a value, IMDS wins, as it does in cloud-init. */
export async function azureRecord(sources: AzureSources): Promise<Identity> {
  const { imds, ovf } = sources;
  if (imds?.isPreprovisioned || ovf?.isPreprovisioned)
    refuse(
      "this VM is pre-provisioned, so its data is a placeholder; Bootseal does not support that",
    );
  const hostname = imds?.hostname ?? ovf?.hostname;
  if (hostname && (hostname.length > 253 || !HOSTNAME.test(hostname)))
    refuse(`the host name ${quoted(hostname)} is not a DNS name`);
  return {
    hostname,
    sshKeys: sshKeysOf(sources),
    admin: await adminOf(sources),
    resourceDisk: imds?.hasResourceDisk ? RESOURCE_DISK : undefined,
  };
}

/** Returns the tenant's user-data. As in cloud-init, the OVF's CustomData wins over IMDS's. */
export async function azureTenantData({
  imds,
  ovf,
  protection,
}: AzureSources): Promise<Bytes | undefined> {
  if (ovf?.customData) return revealTenantData(ovf.customData, "CustomData in the OVF", protection);
  if (imds?.hasCustomData)
    refuse(
      "IMDS says that this VM has custom data, and no OVF holds it; use the provisioning disc's OVF",
    );
  // User data is signed with the rest of IMDS, and need not be encrypted.
  const optional = protection && { ...protection, isRequired: false };
  return imds?.userData ? revealTenantData(imds.userData, "userData in IMDS", optional) : undefined;
}

async function adminOf(sources: AzureSources): Promise<Identity["admin"]> {
  const { imds, ovf } = sources;
  const name = imds?.userName ?? ovf?.userName;
  if (!name && ovf?.password) refuse("the OVF has a UserPassword, but no UserName");
  if (!name) return undefined;
  if (!USER_NAME.test(name)) refuse(`the admin's name ${quoted(name)} is not a Linux user name`);
  const passwordHash = await passwordHashOf(sources);
  const isDisabled = imds?.disablePasswordLogin ?? ovf?.disablePasswordLogin;
  if (isDisabled === false && !passwordHash)
    sources.warn("Azure allows password login, but gave no password.");
  return { name, passwordHash, passwordLogin: passwordHash !== undefined && !isDisabled };
}

async function passwordHashOf({
  ovf,
  protection,
  warn,
}: AzureSources): Promise<string | undefined> {
  if (!ovf?.password) return undefined;
  if (ovf.password === REDACTED) {
    warn("The OVF's password is redacted, so the admin gets none.");
    return undefined;
  }
  const password = await reveal(toBytes(ovf.password), "UserPassword in the OVF", protection);
  if (password.length > PASSWORD_BYTES)
    refuse(`UserPassword in the OVF passes ${PASSWORD_BYTES} bytes`);
  return sha512Crypt(password);
}

function sshKeysOf({ imds, ovf, warn }: AzureSources): string[] {
  const [imdsFields, ovfFields] = [imds?.sshKeys ?? [], ovf?.sshKeys ?? []];
  const read = (fields: (string | undefined)[], source: string): string[] =>
    fields.flatMap((text, index) =>
      authorizedKeys(text ?? "", `SSH key ${index + 1} in ${source}`),
    );
  const [fromImds, fromOvf] = [read(imdsFields, "IMDS"), read(ovfFields, "the OVF")];
  if (ovfFields.includes(undefined) && fromImds.length < ovfFields.length)
    warn("The OVF names an SSH key only by its fingerprint, and IMDS lacks it; it is left out.");

  const trusted = new Set(imds?.isSigned ? fromImds : [...fromImds, ...fromOvf]);
  // No signature covers the OVF, so the host could add a key of its own there.
  if (fromOvf.some((key) => !trusted.has(key)))
    warn("SSH keys that are not in the signed IMDS data are left out.");

  return trusted.size > limits.sshKeys
    ? refuse(`an instance has at most ${limits.sshKeys} SSH keys`)
    : [...trusted];
}
