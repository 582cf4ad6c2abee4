import { type ApiTokens, parseApiTokens } from "../../shared/access/api-tokens.ts";
import { type Networks, parseNetworks } from "../../shared/access/networks.ts";
import type { Issuer } from "../../shared/attestation/issuer.ts";
import { BootsealError, messageOf, quoted } from "../../shared/errors.ts";
import { parseLabelPairs, selectorFrom } from "../../shared/selector/selector.ts";
import { createSigner, type Signer } from "../../shared/signing/signer.ts";
import { downloadJwks } from "./download-jwks.ts";

/** The settings that every host reads. */
export const SETTING_NAMES = [
  "BOOTSEAL_KEYS",
  "BOOTSEAL_API_TOKENS",
  "BOOTSEAL_SEED_NETWORKS",
  "BOOTSEAL_LABELS",
  "BOOTSEAL_PUBLIC_URL",
  "BOOTSEAL_ATTESTATION",
] as const;

export type Environment = Readonly<Record<string, unknown>>;

export interface Settings {
  signer: Signer;
  apiTokens: ApiTokens;
  seedNetworks: Networks;
  defaultLabels: ReadonlyMap<string, string>;
  /** Where guests reach this broker, if not where the control plane does. No final slash. */
  publicUrl: string | undefined;
  attestationIssuers: Issuer[];
}

export async function readSettings(environment: Environment): Promise<Settings> {
  const read = <T>(
    name: (typeof SETTING_NAMES)[number],
    parse: (value: string) => T | Promise<T>,
  ): Promise<T> => readSetting(environment, name, parse);
  return {
    signer: await read("BOOTSEAL_KEYS", (value) =>
      createSigner(required(value, "run bootseal keys init")),
    ),
    apiTokens: await read("BOOTSEAL_API_TOKENS", (value) => parseApiTokens(listOf(value))),
    seedNetworks: await read("BOOTSEAL_SEED_NETWORKS", (value) => parseNetworks(listOf(value))),
    defaultLabels: await read("BOOTSEAL_LABELS", parseDefaultLabels),
    publicUrl: await read("BOOTSEAL_PUBLIC_URL", parsePublicUrl),
    attestationIssuers: await read("BOOTSEAL_ATTESTATION", readIssuers),
  };
}

/** A broker with no issuer never loads the code that checks attestations. */
async function readIssuers(value: string): Promise<Issuer[]> {
  if (!value) return [];
  const { parseIssuers } = await import("../../shared/attestation/setting.ts");
  return parseIssuers(value, downloadJwks);
}

/** Any failure becomes a `misconfigured` error that names the setting. */
export async function readSetting<T>(
  environment: Environment,
  name: string,
  parse: (value: string) => T | Promise<T>,
): Promise<T> {
  try {
    const value = environment[name] ?? "";
    if (typeof value !== "string") throw new Error("it must be text");
    // Azure passes on a reference that it cannot resolve as it stands.
    if (value.startsWith("@Microsoft.KeyVault")) {
      throw new Error(
        "its Key Vault reference is unresolved; let the app's identity read the secret",
      );
    }
    return await parse(value.trim());
  } catch (error) {
    throw new BootsealError("misconfigured", `${name} is wrong: ${messageOf(error)}`);
  }
}

export function required(value: string, advice: string): string {
  if (!value) throw new Error(`it is not set; ${advice}`);
  return value;
}

export function listOf(value: string): string[] {
  return value.split(/[\s,]+/).filter(Boolean);
}

// This matches NAME=VALUE or NAME="VALUE", and failing that any other word.
const LABEL = /([^\s,=]+)[ \t]*=(?:[ \t]*"([^"]*)"|([ \t]*[^\s,"]*))(?![^\s,])|[^\s,]+/g;

export function parseDefaultLabels(setting: string): ReadonlyMap<string, string> {
  const pairs = Array.from(setting.matchAll(LABEL), ([text, name, inQuotes, bare = ""]) => {
    // "region= zone=a" and "region=eu;zone=a" could each be one label or two.
    if (name && !/[\s;&].*=/.test(bare)) return `${name}=${inQuotes ?? bare}`;
    throw new BootsealError(
      "invalid-selector",
      `${quoted(text)} is not one NAME=VALUE. Commas and spaces separate default labels, ` +
        'so put a value that has one in double quotes, as in site="new york"',
    );
  });
  return selectorFrom({ labels: parseLabelPairs(pairs) }).values;
}

function parsePublicUrl(value: string): string | undefined {
  // A seed URL cannot hold a semicolon or a space.
  if (value && !/^https?:\/\/[^\s;?#@]+$/.test(value))
    throw new Error("it must be a URL such as https://boot.example.com");
  return value ? new URL(value).href.replace(/\/+$/, "") : undefined;
}
