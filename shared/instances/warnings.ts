import * as z from "zod";
import { fromBase64 } from "../base64.ts";
import { quoted } from "../errors.ts";
import { IGNITION, provisionerOf } from "../provisioners/by-os.ts";
import { canonical } from "../selector/aliases.ts";
import type { Instance } from "./instance.ts";

export const warningSchema = z.object({
  code: z
    .enum([
      "unlisted-os",
      "vendor-data-unread",
      "seed-url-unread",
      "agent-unsupported",
      "network-config-unread",
      "user-data-encoding",
      "user-data-not-ignition",
    ])
    .describe("Stable; switch on this."),
  message: z.string(),
});

export type Warning = z.output<typeof warningSchema>;

/**
 * Names what a guest will not be able to use of its record. These are only warnings, since an image
 * may have another provisioner than its OS comes with. `userDataStart` is its first digits of base64.
 */
export function warningsOf(instance: Instance, userDataStart: string): Warning[] {
  const { record, parts, seed } = instance;
  const warnings: Warning[] = [];
  const warn = (code: Warning["code"], message: string): void =>
    void warnings.push({ code, message });
  const provisioner = provisionerOf(record.selector);
  const guest = `${record.selector.os.trim()} comes with ${provisioner?.name}`;

  if (instance.hasUnlistedOs)
    warn(
      "unlisted-os",
      `no image in the revision's images.yaml has the os ${quoted(record.selector.os)}; if that is a typo, the guest misses its OS's layers`,
    );
  const hasPlatformData =
    seed.layers.length > 0 || record.admin || parts.platform || record.resourceDisk;
  if (provisioner?.appliesPlatformData === false && hasPlatformData) {
    warn(
      "vendor-data-unread",
      `${guest}, which applies no vendor-data; without cloud-init, the guest gets no layer, platform file, admin or resource disk`,
    );
  }
  if (provisioner?.fetchesSeed === false && record.delivery === "seed-url")
    warn(
      "seed-url-unread",
      `${guest}, which fetches no seed URL; without cloud-init, the guest needs a seed disk`,
    );
  if (canonical("os", record.selector.os) === "flatcar" && record.delivery !== "seed-url")
    warn(
      "agent-unsupported",
      `${record.delivery} delivery needs bootseal-guest, which install-guest cannot put into Flatcar; use seed-url`,
    );
  if (provisioner === IGNITION && hasNetworkConfig(parts))
    warn(
      "network-config-unread",
      "Ignition reads no network-config; set up the network in an Ignition config",
    );

  // Each character of this is one byte.
  const start = String.fromCharCode(...fromBase64(userDataStart));
  const encoding = unreadableEncoding(start);
  if (encoding) {
    warn(
      "user-data-encoding",
      `the user-data ${encoding}, so cloud-init would drop it and Ignition would stop the boot; save it as UTF-8 with no byte order mark`,
    );
  } else if (provisioner === IGNITION && /^[ \t\r\n]*[^ \t\r\n{]/.test(start))
    warn(
      "user-data-not-ignition",
      "the user-data is not JSON, so Ignition would stop the boot; give an Ignition config, uncompressed",
    );
  return warnings;
}

function hasNetworkConfig({ networkConfig }: Instance["parts"]): boolean {
  return (
    networkConfig !== undefined && ("key" in networkConfig || networkConfig.value.trim() !== "")
  );
}

function unreadableEncoding(start: string): string | undefined {
  if (start.startsWith("\xef\xbb\xbf")) return "starts with a byte order mark";
  // Without a mark, UTF-16 shows as a zero byte beside each ASCII character.
  return /^(?:\xff\xfe|\xfe\xff|(?:[\s!-~]\0){2}|(?:\0[\s!-~]){2})/.test(start)
    ? "is in UTF-16"
    : undefined;
}
