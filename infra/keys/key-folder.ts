import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { createApiToken, SCOPES } from "../../shared/api-tokens.ts";
import { BootsealError } from "../../shared/errors.ts";
import { parseJson } from "../../shared/parse.ts";
import { generateKey, publicHalf, signKeyset } from "../../shared/signing/issue.ts";
import { epochSeconds, type Keyset, type PrivateKey, type Trust } from "../../shared/signing/keyset.ts";
import { encodeBrokerKeys } from "../../shared/signing/signer.ts";
import { readText, toJsonFile, writeAtomically } from "../files.ts";

export const KEYSET_DAYS = 365;

const secretsSchema = z.object({ BOOTSEAL_KEYS: z.string(), BOOTSEAL_API_TOKENS: z.string() });

/** The settings that come from a key folder. */
export type BrokerSecrets = z.infer<typeof secretsSchema>;

export interface KeyFolder {
  trust: string;
  adminToken: string;
  /** Under offline/, which no broker needs. */
  root: string;
  spareRoot: string;
  secrets: string;
}

export function keyFolder(folder: string): KeyFolder {
  return {
    trust: join(folder, "trust.json"),
    adminToken: join(folder, "admin-token"),
    root: join(folder, "offline", "root-key.json"),
    spareRoot: join(folder, "offline", "spare-root-key.json"),
    secrets: join(folder, "broker", "secrets.json"),
  };
}

export async function initKeys(paths: KeyFolder, issuer: string, days: number = KEYSET_DAYS): Promise<void> {
  const taken = Object.values(paths).find((path) => existsSync(path));
  if (taken)
    throw new BootsealError(
      "failed",
      `${taken} exists, and new keys would cut off every image that pins the old`,
    );
  const [root, spareRoot, key] = await Promise.all([generateKey(), generateKey(), generateKey()]);
  const admin = await createApiToken({ name: "admin", scopes: [...SCOPES] });
  const trust: Trust = { issuer, minKeysetVersion: 1, keys: [publicHalf(root), publicHalf(spareRoot)] };
  const keyset = { iss: issuer, version: 1, keys: [publicHalf(key)] };
  await writeAtomically(paths.root, toJsonFile(root));
  await writeAtomically(paths.spareRoot, toJsonFile(spareRoot));
  await writeAtomically(paths.adminToken, `${admin.token}\n`);
  await writeTrust(paths, trust);
  await writeSecrets(paths, {
    BOOTSEAL_KEYS: await issueKeys(root, key, keyset, days),
    BOOTSEAL_API_TOKENS: admin.entry,
  });
}

/** The value of BOOTSEAL_KEYS. */
export async function issueKeys(
  root: PrivateKey,
  key: PrivateKey,
  keyset: Omit<Keyset, "exp">,
  days: number,
): Promise<string> {
  const exp = epochSeconds() + days * 86_400;
  return encodeBrokerKeys({ key, keyset: await signKeyset(root, { ...keyset, exp }) });
}

export async function readSecrets(paths: KeyFolder): Promise<BrokerSecrets> {
  return parseJson(secretsSchema, await readText(paths.secrets), "invalid-file", paths.secrets);
}

export function writeSecrets(paths: KeyFolder, secrets: BrokerSecrets): Promise<void> {
  return writeAtomically(paths.secrets, toJsonFile(secrets));
}

export function writeTrust(paths: KeyFolder, trust: Trust): Promise<void> {
  return writeAtomically(paths.trust, toJsonFile(trust), 0o644);
}
