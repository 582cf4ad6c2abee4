import { readdir, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { sha512Crypt } from "../../shared/sources/azure/sha512-crypt.ts";
import { script, writeFiles } from "./files.ts";
import { AGENT, run } from "./process.ts";
import { scratchFolder } from "./scratch.ts";
import { startStandIn } from "./server.ts";
import { ed25519Key } from "./ssh-keys.ts";

export const PASSWORD = " c0rrect <hörse> & battery ";
export const [IMDS_KEY, OVF_KEY] = [ed25519Key("imds"), ed25519Key("ovf")];

export function imdsReply(compute = {}, extended = {}) {
  return {
    compute: {
      vmId: "0b6d3c1e-52a7-4f0c-9d55-7e2a41c8f903",
      subscriptionId: "5f1e8a20-3c44-4b7d-a1e6-90d2c7b35e18",
      osType: "Linux",
      customData: "",
      userData: "",
      osProfile: {
        adminUsername: "azureuser",
        computerName: "web-1",
        disablePasswordAuthentication: "false",
      },
      publicKeys: [{ keyData: `${IMDS_KEY}\r\n`, path: "/home/azureuser/.ssh/authorized_keys" }],
      storageProfile: { resourceDisk: { size: "34816" } },
      ...compute,
    },
    network: { interface: [] },
    extended: { compute: { hasCustomData: false, ppsType: "None", ...extended } },
  };
}

export function ovfDocument(fields = {}, platform = {}, keys = [OVF_KEY, IMDS_KEY]) {
  const elements = (values) =>
    Object.entries(values)
      .filter(([, value]) => value !== undefined)
      .map(
        ([name, value]) =>
          `<${name}>${value.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</${name}>`,
      )
      .join("\n");
  const azure = "http://schemas.microsoft.com/windowsazure";
  const publicKeys = keys.map(
    (Value) => `<PublicKey>${elements({ Fingerprint: "AB12", Value })}</PublicKey>`,
  );
  return `<?xml version="1.0" encoding="utf-8"?>
<Environment xmlns="http://schemas.dmtf.org/ovf/environment/1" xmlns:wa="${azure}">
<wa:ProvisioningSection><LinuxProvisioningConfigurationSet xmlns="${azure}">
${elements({ HostName: "from-ovf", UserName: "ovfuser", UserPassword: PASSWORD, ...fields })}
<SSH><PublicKeys>${publicKeys.join("\n")}</PublicKeys></SSH>
</LinuxProvisioningConfigurationSet></wa:ProvisioningSection>
<wa:PlatformSettingsSection><PlatformSettings xmlns="${azure}">
${elements({ PreprovisionedVm: "false", ...platform })}
</PlatformSettings></wa:PlatformSettingsSection>
</Environment>
`;
}

/** The hash of PASSWORD with the salt of `hash`. */
export const hashLike = (hash) => sha512Crypt(Buffer.from(PASSWORD), hash.split("$")[2]);

/**
 * Runs the real agent. IMDS and both of Microsoft's programs are always this function's own
 * stand-ins.
 */
export async function runAzureGuest({
  imds = imdsReply(),
  ovf = ovfDocument(),
  answer = (_request, _folder) => undefined,
  programs = {},
  args = [],
  env = {},
} = {}) {
  const folder = await scratchFolder("azure");
  const out = join(folder, "out");
  const tool = script(
    `exec "${process.execPath}" "${join(import.meta.dirname, "azure-secrets-tool.ts")}" "$@"`,
  );
  const files = {
    "ovf-env.xml": ovf,
    "os-release": "ID=fedora\n",
    "out/.keep": "",
    tool,
    ...programs,
  };
  await writeFiles(
    folder,
    Object.fromEntries(Object.entries(files).filter(([, it]) => it !== undefined)),
  );
  await using server = await startStandIn((request) =>
    request.headers.metadata === "true"
      ? (answer(request, folder) ?? JSON.stringify(imds))
      : { status: 400 },
  );
  const result = await run(
    [
      ...[...AGENT, "azure", "--imds-url", server.url, "--ovf", "ovf-env.xml", "--out", out],
      ...["--os-release", "os-release", "--secrets-tool", "./tool", "--proxy-agent", "./proxy"],
      ...args,
    ],
    { cwd: folder, env },
  );
  const written = {};
  for (const entry of await readdir(out, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile() && entry.name !== ".keep")
      written[relative(out, path)] = await readFile(path);
  }
  return { ...result, out, written, requests: server.requests };
}
