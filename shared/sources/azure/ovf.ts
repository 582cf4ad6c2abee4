import { parseXml, XmlElement, XmlError } from "@rgrove/parse-xml";
import { limits } from "../../limits.ts";
import { checkSize, refuse } from "../input.ts";
import { toBoolean } from "./boolean.ts";

const AZURE = "http://schemas.microsoft.com/windowsazure";

/** What provisioning needs from ovf-env.xml (the OVF), the file on Azure's provisioning disc. */
export interface Ovf {
  hostname: string | undefined;
  userName: string | undefined;
  password: string | undefined;
  disablePasswordLogin: boolean | undefined;
  /** An item is undefined where the OVF gives only the fingerprint of a key's certificate. */
  sshKeys: (string | undefined)[];
  customData: string | undefined;
  wantsProxyAgent: boolean;
  isPreprovisioned: boolean;
}

export function parseOvf(xml: string): Ovf {
  const root = parseRoot(xml);
  const linux =
    find(root, "ProvisioningSection", "LinuxProvisioningConfigurationSet") ??
    refuse(`the OVF has no ProvisioningSection/LinuxProvisioningConfigurationSet in ${AZURE}`);
  const platform = find(root, "PlatformSettingsSection", "PlatformSettings");
  const flag = (parent: XmlElement | undefined, name: string): boolean | undefined =>
    toBoolean(textOf(parent, name), `${name} in the OVF`);
  return {
    hostname: textOf(linux, "HostName"),
    userName: textOf(linux, "UserName"),
    // The password is not trimmed, since spaces at its ends are part of it.
    password: textOf(linux, "UserPassword") && find(linux, "UserPassword")?.text,
    disablePasswordLogin: flag(linux, "DisableSshPasswordAuthentication"),
    sshKeys: childrenNamed(find(linux, "SSH", "PublicKeys"), "PublicKey").map((key) =>
      textOf(key, "Value"),
    ),
    customData: textOf(linux, "CustomData"),
    wantsProxyAgent: flag(platform, "ProvisionGuestProxyAgent") ?? false,
    isPreprovisioned: flag(platform, "PreprovisionedVm") ?? false,
  };
}

function parseRoot(xml: string): XmlElement | undefined {
  checkSize(xml, limits.azureDocumentBytes, "the OVF");
  try {
    // XML forbids a blank line before its declaration, but a pasted file often has one. So the
    // declaration is blanked out, which keeps the line numbers.
    return (
      parseXml(xml.replace(/^\s*<\?xml\s[^>]*>/, (head) => head.replace(/[^\n]/g, " "))).root ??
      undefined
    );
  } catch (error) {
    // The parser's own message quotes the document, and so perhaps the password.
    const fault =
      error instanceof XmlError
        ? `is not well-formed XML at line ${error.line}`
        : "is nested too deeply";
    return refuse(`the OVF ${fault}`);
  }
}

function textOf(parent: XmlElement | undefined, name: string): string | undefined {
  return find(parent, name)?.text.trim() || undefined;
}

function find(start: XmlElement | undefined, ...path: string[]): XmlElement | undefined {
  return path.reduce((parent, name) => {
    const [first, second] = childrenNamed(parent, name);
    return second ? refuse(`the OVF has more than one ${name}`) : first;
  }, start);
}

/** Matches by namespace and not by prefix, since prefixes differ between Azure hosts. */
function childrenNamed(parent: XmlElement | undefined, name: string): XmlElement[] {
  return (parent?.children ?? [])
    .filter((child) => child instanceof XmlElement)
    .filter((child) => child.name.split(":").at(-1) === name && namespaceOf(child) === AZURE);
}

function namespaceOf(element: XmlElement): string | undefined {
  const attribute = ["xmlns", ...element.name.split(":").slice(0, -1)].join(":");
  return inherited(element, attribute);
}

function inherited({ attributes, parent }: XmlElement, name: string): string | undefined {
  if (name in attributes) return attributes[name];
  return parent instanceof XmlElement ? inherited(parent, name) : undefined;
}
