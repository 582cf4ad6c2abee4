import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { hideFromGit } from "../../../functions/hosts/node/hide-from-git.ts";
import { createApiToken, SCOPES } from "../../../shared/access/api-tokens.ts";
import { failed } from "../../../shared/errors.ts";
import { generateKey, publicHalf, signKeyset } from "../../../shared/signing/issue.ts";
import {
  epochSeconds,
  type Keyset,
  type PrivateKey,
  parseTrust,
  privateKeySchema,
  type Trust,
} from "../../../shared/signing/keyset.ts";
import { decodeBrokerKeys, encodeBrokerKeys } from "../../../shared/signing/signer.ts";
import { readJsonFile, readText, toJsonFile, writeAtomically } from "../../files.ts";
import { hideSecretFile, writeSecretFile } from "../output-file.ts";
import { lockFolder } from "./lock.ts";

export const KEYSET_DAYS = 365;
/** The name of the token that the file admin-token holds. */
export const ADMIN = "admin";

const secretsSchema = z.object({ BOOTSEAL_KEYS: z.string(), BOOTSEAL_API_TOKENS: z.string() });

/** The broker's settings that come from a key folder. */
type BrokerSecrets = z.infer<typeof secretsSchema>;

export interface KeyFolder {
  trust: string;
  adminToken: string;
  /** The two root keys are kept offline, since no broker needs them. */
  root: string;
  spareRoot: string;
  /**
   * The master copy of the broker's settings, in the form that wrangler takes. The next two files
   * are written from it.
   */
  secrets: string;
  azureParameters: string;
  nodeEnvironment: string;
}

export function keyFolder(folder: string, offline: string = join(folder, "offline")): KeyFolder {
  return {
    trust: join(folder, "trust.json"),
    adminToken: join(folder, "admin-token"),
    root: join(offline, "root-key.json"),
    spareRoot: join(offline, "spare-root-key.json"),
    secrets: join(folder, "broker", "secrets.json"),
    azureParameters: join(folder, "broker", "azure.parameters.json"),
    nodeEnvironment: join(folder, "broker", "node.env"),
  };
}

/** Makes git ignore the secrets that the folder holds, whichever release or person put them there. */
export function hideKeyFolder(paths: KeyFolder): void {
  for (const path of secretsOf(paths)) if (existsSync(path)) hideSecretFile(path);
}

function secretsOf({ trust: _public, ...secrets }: KeyFolder): string[] {
  return Object.values(secrets);
}

/** A subfolder that is made for secrets is hidden whole, with any copies that an editor leaves. */
function hideNewFolder(paths: KeyFolder, folder: string): void {
  if (dirname(folder) === dirname(paths.trust) && !existsSync(folder)) hideFromGit(folder);
}

/** Locks the folder against other commands. Call this before reading anything that will change. */
export async function openKeyFolder(paths: KeyFolder): Promise<Disposable> {
  // A mistyped folder is reported before anything is made in it.
  await readSecrets(paths);
  hideKeyFolder(paths);
  return lockFolder(dirname(paths.secrets));
}

export async function initKeys(
  paths: KeyFolder,
  issuer: string,
  days: number = KEYSET_DAYS,
): Promise<void> {
  hideNewFolder(paths, dirname(paths.secrets));
  using _lock = lockFolder(dirname(paths.secrets));
  const taken = Object.values(paths).find((path) => existsSync(path));
  if (taken)
    throw failed(`${taken} exists, and new keys would cut off every image that pins the old`);
  hideNewFolder(paths, dirname(paths.root));
  // If git would take any of the secrets, none is written.
  for (const path of secretsOf(paths)) hideSecretFile(path);
  const [root, spareRoot, key] = await Promise.all([generateKey(), generateKey(), generateKey()]);
  const admin = await createApiToken({ name: ADMIN, scopes: [...SCOPES] });
  const trust: Trust = {
    issuer,
    minKeysetVersion: 1,
    keys: [publicHalf(root), publicHalf(spareRoot)],
  };
  const keyset = { iss: issuer, version: 1, keys: [publicHalf(key)] };
  await writeSecretFile(paths.root, toJsonFile(root));
  await writeSecretFile(paths.spareRoot, toJsonFile(spareRoot));
  await writeSecretFile(paths.adminToken, `${admin.token}\n`);
  await writeTrust(paths, trust);
  await writeSecrets(paths, {
    BOOTSEAL_KEYS: await issueKeys(root, key, keyset, days),
    BOOTSEAL_API_TOKENS: admin.entry,
  });
}

/** Signs a keyset with the root key, and returns the value of BOOTSEAL_KEYS. */
export async function issueKeys(
  root: PrivateKey,
  key: PrivateKey,
  keyset: Omit<Keyset, "exp">,
  days: number,
): Promise<string> {
  const exp = epochSeconds() + days * 86_400;
  return encodeBrokerKeys({ key, keyset: await signKeyset(root, { ...keyset, exp }), days });
}

export function readSecrets(paths: KeyFolder): Promise<BrokerSecrets> {
  return readJsonFile(secretsSchema, paths.secrets);
}

export async function writeSecrets(paths: KeyFolder, secrets: BrokerSecrets): Promise<void> {
  await writeSecretFile(paths.secrets, toJsonFile(secrets));
  // The parameters are named as in infra/azure/main.bicep.
  const deployment = {
    $schema: "https://schema.management.azure.com/schemas/2019-04-01/deploymentParameters.json#",
    contentVersion: "1.0.0.0",
    parameters: {
      keys: { value: secrets.BOOTSEAL_KEYS },
      apiTokens: { value: secrets.BOOTSEAL_API_TOKENS },
    },
  };
  await writeSecretFile(paths.azureParameters, toJsonFile(deployment));
  // Node, systemd and Docker each read quotes in their own way. These values need none.
  const lines = Object.entries(secrets).map(([name, value]) => `${name}=${value}\n`);
  // The first line is a comment, since Node would take a byte order mark there as part of a name.
  const heading = "# Each bootseal keys command writes this file again, from secrets.json.\n";
  await writeSecretFile(paths.nodeEnvironment, heading + lines.join(""));
}

/** Refuses an old copy of secrets.json, such as a backup, which would bring back revoked keys. */
export async function requireUnrevoked(paths: KeyFolder, secrets: BrokerSecrets): Promise<void> {
  if (!existsSync(paths.trust)) return;
  const { minKeysetVersion } = await readTrust(paths.trust);
  if (decodeBrokerKeys(secrets.BOOTSEAL_KEYS).claims.version >= minKeysetVersion) return;
  throw failed(
    `${paths.secrets} is older than ${paths.trust}, and lists a revoked key; restore the newest copy, or run keys rotate --revoke and replace the tokens`,
  );
}

export async function readRoot(path: string, trust: Trust): Promise<PrivateKey> {
  const root = await readJsonFile(privateKeySchema, path);
  if (trust.keys.some(({ x, y }) => x === root.x && y === root.y)) return root;
  throw failed(`${path} is not a root in trust.json, so no image would accept its keyset`);
}

export async function readTrust(path: string): Promise<Trust> {
  return parseTrust(await readText(path));
}

export function writeTrust(paths: KeyFolder, trust: Trust): Promise<void> {
  return writeAtomically(paths.trust, toJsonFile(trust), 0o644);
}
