import type { InstanceView } from "../../../shared/instances/view.ts";
import { formatBytes } from "../../../shared/limits.ts";
import { IGNITION } from "../../../shared/provisioners/by-os.ts";
import { smbiosSerial } from "../../../shared/provisioners/cloud-init/smbios-serial.ts";
import { toQuery } from "../../../shared/selector/selector.ts";
import { guestText, pairsText, shortRevision } from "../output.ts";
import { chosenProvisioner, type ProvisionerOption } from "./provisioner.ts";

export function failureText({ side, step }: InstanceView["status"]["failures"][number]): string {
  return `${side} step ${guestText(step)}`;
}

export function warningsIn({ warnings = [] }: InstanceView): string[] {
  return warnings.map(({ code, message }) => `${message} (${code})`);
}

/**
 * Returns what to give the VM so that it finds its data. If its provisioner is not known, there is
 * a line for each.
 */
export function whatToPaste(
  { token, seedUrl, selector }: InstanceView,
  options: ProvisionerOption = {},
): string[] {
  if (!seedUrl) return token ? [`token: ${token}`] : [];
  const serial = `cloud-init SMBIOS serial: ${smbiosSerial(seedUrl)}`;
  const argument = `Ignition kernel argument: ignition.config.url=${seedUrl}ignition`;
  const provisioner = chosenProvisioner(options, selector);
  if (!provisioner) return [serial, argument];
  return [provisioner === IGNITION ? argument : serial];
}

export function describe(view: InstanceView): string[] {
  const content = ({ size, sha256 }: { size: number; sha256: string }): string =>
    `${formatBytes(size)}, sha256 ${sha256}`;
  const { state, reportedAt, revision, failures, hostKeys, seed } = view.status;
  const booted =
    revision && revision !== view.revision && `, on revision ${shortRevision(revision)}`;
  const rows = [
    ["id", view.id],
    ["state", state],
    ["reported", reportedAt && `${reportedAt}${booted || ""}`],
    ...failures.map((failure) => ["failed", failureText(failure)]),
    ["host keys", hostKeys.map((key) => key.split(" ")[0]).join(" ")],
    ["delivery", view.delivery],
    ["seed", seed && `${seed}${view.reusableSeed ? ", reusable" : ""}`],
    ["issuer", view.attestation?.issuer],
    ...Object.entries(view.attestation?.measurement ?? {}).map(([name, values]) => [
      "pinned",
      `${name}=${[values].flat().join(" or ")}`,
    ]),
    ["selector", pairsText(toQuery(view.selector))],
    ["revision", view.revision],
    ["layers", view.layers.join(" ")],
    ["hostname", view.hostname],
    ["admin", view.admin?.name],
    ["disk", view.resourceDisk && `${view.resourceDisk.device} on ${view.resourceDisk.mountPoint}`],
    ["ssh keys", String(view.sshKeys?.length ?? 0)],
    ...Object.entries(view.platform ?? {}).map(([name, file]) => [
      "platform",
      `${name}, ${content(file)}`,
    ]),
    ["network", view.networkConfig && content(view.networkConfig)],
    ["user-data", view.userData && content(view.userData)],
    ["created", [view.createdAt, view.createdBy].filter(Boolean).join(" by ")],
    ["updated", [view.updatedAt, view.updatedBy].filter(Boolean).join(" by ")],
    ...warningsIn(view).map((warning) => ["warning", warning]),
  ];
  return rows.flatMap(([name = "", value]) => (value ? `${name.padEnd(10)} ${value}` : []));
}
