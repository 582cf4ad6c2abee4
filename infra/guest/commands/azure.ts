import { rm } from "node:fs/promises";
import { join } from "node:path";
import { failed, wrongCall } from "../../../shared/errors.ts";
import { ignitionConfig } from "../../../shared/provisioners/ignition/config.ts";
import { identityConfigs } from "../../../shared/provisioners/ignition/identity.ts";
import { parseImds } from "../../../shared/sources/azure/imds.ts";
import { parseOvf } from "../../../shared/sources/azure/ovf.ts";
import { azureRecord, azureTenantData } from "../../../shared/sources/azure/provisioning.ts";
import { readText, writeAtomically } from "../../files.ts";
import { fetchImds } from "../azure/fetch-imds.ts";
import { awaitProxyAgent, protectionBy, validateImds } from "../azure/tools.ts";
import { NO_AFTERBURN_KEYS } from "../ignition-config.ts";
import { readImageSelector } from "../os-release.ts";
import { parseArguments, type Values } from "./arguments.ts";

const OPTIONS = {
  ovf: { type: "string", default: "" },
  out: { type: "string", default: "" },
  "imds-url": { type: "string", default: "http://169.254.169.254" },
  deadline: { type: "string", default: "300" },
  "require-protected": { type: "boolean", default: false },
  "no-resource-disk": { type: "boolean" },
  "os-release": { type: "string" },
  "secrets-tool": { type: "string", default: "azure-protected-secrets-tool" },
  "proxy-agent": { type: "string", default: "azure-proxy-agent" },
} as const;

const USAGE = `Usage: bootseal-guest azure --ovf FILE --out DIR [OPTIONS]

Turns Azure's provisioning data into Ignition configs.

  --ovf FILE              ovf-env.xml, from the provisioning disc
  --out DIR               Ignition's system folder, such as /usr/lib/ignition
  --imds-url URL          default: ${OPTIONS["imds-url"].default}
  --deadline SECONDS      how long to try IMDS; default: ${OPTIONS.deadline.default}
  --require-protected     refuse unsigned IMDS data, and secrets in clear
  --no-resource-disk      leave the resource disk alone
  --os-release FILE       default: this system's
  --secrets-tool PROGRAM  default: ${OPTIONS["secrets-tool"].default}
  --proxy-agent PROGRAM   default: ${OPTIONS["proxy-agent"].default}`;

/** install-guest calls this too, since a wrong argument in an image would stop every boot. */
export function parseAzureArguments(args: string[]): Values<typeof OPTIONS> | undefined {
  const options = parseArguments(args, OPTIONS, USAGE);
  if (!options) return undefined;
  if (!options.ovf || !options.out) throw wrongCall("azure needs --ovf and --out; see --help");
  if (!/^https?:\/\/[^/?#]+\/?$/.test(options["imds-url"]) || !URL.canParse(options["imds-url"]))
    throw wrongCall("--imds-url must be an http URL with no path; see --help");
  if (!/^[1-9]\d{0,4}$/.test(options.deadline))
    throw wrongCall("--deadline must be from 1 to 99999 seconds; see --help");
  return options;
}

export async function runAzure(args: string[]): Promise<void> {
  const options = parseAzureArguments(args);
  if (!options) return;
  const { os = "" } = await readImageSelector(options["os-release"]);
  const ovf = parseOvf(await readText(options.ovf));
  if (ovf.wantsProxyAgent) awaitProxyAgent(options["proxy-agent"]);

  const protection = protectionBy(options["secrets-tool"], options["require-protected"]);
  const json = await fetchImds(options["imds-url"], Number(options.deadline));
  const imds = parseImds(json);
  if (imds.isSigned) validateImds(options["secrets-tool"], json);
  else if (protection.isRequired)
    throw failed("the IMDS data is not signed, but this VM takes only protected data");

  // No signature covers the OVF (ovf-env.xml). So once the IMDS data is signed, a secret in clear
  // in the OVF is refused: the host could have put it there to replace signed data.
  protection.isRequired ||= imds.isSigned;

  const sources = { imds, ovf, protection, warn: (line: string) => console.error(line) };
  const record = await azureRecord(sources);
  const tenantData = await azureTenantData(sources);
  const resourceDisk = options["no-resource-disk"] ? undefined : record.resourceDisk;
  const configs = identityConfigs({ ...record, resourceDisk, os });
  const files = {
    // These go in base.d, because in base.platform.d Ignition skips a bad file and carries on.
    "base.d/40-azure-identity.ign": configs["identity.ign"],
    "base.d/40-azure-resource-disk.ign": configs["resource-disk.ign"],
    // Afterburn does not check the signature on the keys that it takes.
    "base.d/40-azure-afterburn.ign": protection.isRequired && NO_AFTERBURN_KEYS,
    // Without this file Ignition would read Azure's data itself, unchecked.
    // It is written last, since the dracut module takes it as proof of the others.
    "user.ign": tenantData ?? ignitionConfig({}),
  };
  for (const [name, content] of Object.entries(files)) {
    const path = join(options.out, name);
    await (content ? writeAtomically(path, content) : rm(path, { force: true }));
  }
}
