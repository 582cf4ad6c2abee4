import { isUtf8 } from "node:buffer";
import { toText } from "../../../shared/bytes.ts";
import { BootsealError } from "../../../shared/errors.ts";
import { keyLines } from "../../../shared/instances/ssh-keys.ts";
import {
  encodeUserData,
  type ImportedRecord,
  parseAuthorizedKeys,
  type RecordOptions,
} from "../instance/record.ts";
import { type CloudInitSource, cloudInitOf, keySecretOf, type Machine } from "./machine.ts";
import { type Manifest, openSecrets, type Secrets } from "./manifests.ts";
import { isNetworkData, toNetworkConfig } from "./network-data.ts";

/** The three fields that can give each part. In a Secret its key is `inline`, in lower case or as it stands. */
const PARTS = {
  userData: { inline: "userData", base64: "userDataBase64", secret: "secretRef" },
  networkConfig: { inline: "networkData", base64: "networkDataBase64", secret: "networkDataSecretRef" },
} as const;

const LONGEST_LABEL = 63;

type Part = (typeof PARTS)[keyof typeof PARTS];

/** What KubeVirt would put on the VM's cloud-init disk. A part that `options` replace is not read. */
export function kubeVirtRecord(
  machine: Machine,
  manifests: Manifest[],
  options: RecordOptions,
): ImportedRecord {
  const { spec, origin } = machine;
  const [source = {}, another] = (spec.volumes ?? []).flatMap((volume) => cloudInitOf(volume) ?? []);
  if (another) throw new BootsealError("invalid-file", `${origin} has more than one cloud-init volume`);
  const userPart = options.userData ? undefined : PARTS.userData;
  const networkPart = options.networkConfig ? undefined : PARTS.networkConfig;

  const keySecrets = (spec.accessCredentials ?? []).flatMap((it) => keySecretOf(it) ?? []);
  const dataSecrets = [userPart, networkPart].flatMap((part) => (part && source[part.secret]?.name) ?? []);
  const secrets = openSecrets(manifests, machine, [...keySecrets, ...dataSecrets]);
  const userData = userPart && readPart(source, userPart, secrets);
  const networkData = networkPart && readPart(source, networkPart, secrets);
  return {
    selector: { os: options.os ?? "", arch: spec.architecture ?? undefined },
    hostname: spec.hostname || firstLabel(machine.name),
    sshKeys: [...new Set(keySecrets)].flatMap((name) => keysIn(name, secrets)),
    userData: userData && encodeUserData(`the user-data of ${origin}`, userData),
    networkConfig: networkData && networkConfigOf(`the network data of ${origin}`, networkData),
  };
}

function firstLabel(name: string): string {
  return name.slice(0, LONGEST_LABEL).replace(/-*(?:\..*)?$/, "");
}

function readPart(
  source: CloudInitSource,
  { inline, base64, secret }: Part,
  secrets: Secrets,
): Buffer | undefined {
  const name = source[secret]?.name;
  const forms = [source[inline], source[base64]].filter((bytes) => bytes?.length);
  if (forms.length + (name === undefined ? 0 : 1) > 1)
    throw new BootsealError("invalid-file", `KubeVirt takes only one of ${inline}, ${base64} and ${secret}`);
  if (name === undefined) return forms[0] ?? undefined;
  const found = secrets.get(name)?.get(inline.toLowerCase()) ?? secrets.get(name)?.get(inline);
  if (found) return found;
  throw new BootsealError(
    "invalid-file",
    `the Secret ${name} has no key ${inline.toLowerCase()} or ${inline}`,
  );
}

/** KubeVirt takes every value of the Secret, whatever its key, in the order of the keys. */
function keysIn(name: string, secrets: Secrets): string[] {
  const entries = [...(secrets.get(name) ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.flatMap(([key, bytes]) => {
    const origin = `Secret ${name}/${key}`;
    const text = textOf(origin, bytes);
    return keyLines(text).length > 0 ? parseAuthorizedKeys(origin, text) : [];
  });
}

function networkConfigOf(origin: string, bytes: Buffer): string {
  const text = textOf(origin, bytes);
  return isNetworkData(text) ? toNetworkConfig(text, origin) : text;
}

function textOf(origin: string, bytes: Buffer): string {
  if (isUtf8(bytes)) return toText(bytes);
  throw new BootsealError("invalid-file", `${origin} is not UTF-8 text`);
}
