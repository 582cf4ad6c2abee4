import * as z from "zod/mini";
import { BootsealError, wrongCall } from "../../shared/errors.ts";
import { isLoopback } from "../../shared/loopback.ts";
import { parseJson } from "../../shared/parse.ts";
import { selectorFrom } from "../../shared/selector/selector.ts";
import { readText } from "../files.ts";

export const IMAGE_PATHS = {
  settings: "/etc/bootseal/guest.json",
  trust: "/etc/bootseal/trust.json",
  ca: "/etc/bootseal/ca.pem",
} as const;

export const MODES = ["datasource", "beside"] as const;
/**
 * The SMBIOS fields that may hold a token. product_serial is left out, because cloud-init copies it
 * into a log that every user can read.
 */
export const TOKEN_FIELDS = ["oem", "board_serial", "chassis_serial"] as const;
/** The presets whose evidence the agent gathers itself. */
export const ATTEST_PRESETS = ["tpm", "sev-snp", "azure-snp"] as const;
export const LONGEST_DEADLINE = 86_400;

const seconds = (least: number) => z.number().check(z.gte(least), z.lte(LONGEST_DEADLINE));

export const settingsSchema = z.strictObject({
  url: z.string(),
  mode: z.enum(MODES),
  ca: z.optional(z.string()),
  proxy: z.optional(z.string()),
  tokenFile: z.optional(z.string()),
  tokenSmbios: z.optional(z.enum(TOKEN_FIELDS)),
  attestationCommand: z.optional(z.string()),
  attest: z.optional(z.enum(ATTEST_PRESETS)),
  channel: z.optional(z.string()),
  labels: z.optional(z.record(z.string(), z.string())),
  /** The labels that the host may set. */
  hostLabels: z.optional(z.array(z.string())),
  /** Replaces the usual address of Azure's wire server, to which a VM reports that it is ready. */
  azureWireServer: z.optional(z.string()),
  deadline: seconds(1),
  /** How long a reboot tries the broker. With zero, it uses the kept reply without asking. */
  rebootDeadline: seconds(0),
  /** How often a timer runs `sync`. Without this, the guest does not sync. */
  syncEvery: z.optional(z.int()),
});

/**
 * The agent's settings. A boot reads them from the image, and `fetch` makes them from its
 * arguments.
 */
export type Settings = z.infer<typeof settingsSchema>;

export async function readSettings(): Promise<Settings> {
  const path = IMAGE_PATHS.settings;
  return checkSettings(parseJson(settingsSchema, await readText(path), "invalid-file", path));
}

export function countCredentials(settings: Partial<Settings>): number {
  return [
    settings.tokenFile,
    settings.tokenSmbios,
    settings.attestationCommand,
    settings.attest,
  ].filter((it) => it !== undefined).length;
}

export function isAttested(settings: Settings): boolean {
  return settings.attest !== undefined || settings.attestationCommand !== undefined;
}

/** Refuses settings that could never work, and returns them with their URL normalised. */
export function checkSettings(settings: Settings): Settings {
  const { mode, channel, labels = {}, hostLabels = [] } = settings;
  const url = URL.parse(settings.url);
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    throw wrongCall("--url is the broker's http or https address, with no user, query or fragment");
  }
  if (settings.proxy !== undefined) checkProxy(settings.proxy, url);
  if (settings.syncEvery !== undefined && !settings.tokenFile && !settings.tokenSmbios)
    throw wrongCall("--sync-every is for a guest that has a token, in datasource mode");
  const credentials = "--token-file, --token-smbios, --attest and --attestation-command";
  if (mode === "beside") {
    if (countCredentials(settings) > 0)
      throw wrongCall(`beside mode fetches public image-data, and takes none of ${credentials}`);
    const allowed = Object.fromEntries(hostLabels.map((name) => [name, ""]));
    selectorFrom({ channel, labels: { ...allowed, ...labels } });
  } else {
    if (countCredentials(settings) !== 1)
      throw wrongCall(`an instance's data needs exactly one of ${credentials}`);
    if (channel || Object.keys(labels).length + hostLabels.length > 0) {
      throw wrongCall(
        "an instance's record alone chooses its layers, so give no label or channel with a credential",
      );
    }
    if (!isAttested(settings)) requireSecrecy(url.href);
  }
  return { ...settings, url: url.href.replace(/\/+$/, "") };
}

function checkProxy(address: string, broker: URL): void {
  const proxy = URL.parse(address);
  // Every user of a guest can read its settings, so they hold no password.
  if (proxy?.protocol !== "http:" || proxy.href !== `${proxy.origin}/`)
    throw wrongCall("--proxy is an http URL, with no user or path");
  if (broker.protocol !== "https:") throw wrongCall("--proxy needs an https URL for the broker");
}

export function keepsSecrets(url: string): boolean {
  return url.startsWith("https:") || isLoopback(new URL(url));
}

export function requireSecrecy(url: string): void {
  if (keepsSecrets(url)) return;
  throw wrongCall("a token is sent only over HTTPS, or to loopback; give an https URL");
}

export function certificatesIn(text: string): string[] {
  return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

export async function readCertificates(path: string): Promise<string[]> {
  // Only certificates are kept, so that a private key in the same file never reaches an image.
  const certificates = certificatesIn(await readText(path));
  if (certificates.length > 0) return certificates;
  throw new BootsealError("invalid-file", `${path} holds no PEM certificate`);
}
