import { failed, quoted } from "../../../shared/errors.ts";
import { generateKey, publicHalf } from "../../../shared/signing/issue.ts";
import type { Keyset, PrivateKey } from "../../../shared/signing/keyset.ts";
import { decodeBrokerKeys } from "../../../shared/signing/signer.ts";
import {
  issueKeys,
  KEYSET_DAYS,
  type KeyFolder,
  readRoot,
  readSecrets,
  readTrust,
  requireUnrevoked,
  writeSecrets,
  writeTrust,
} from "./key-folder.ts";

interface SigningKeys {
  /** The key that the broker signs with. */
  key: PrivateKey;
  /** The public keys that the keyset lists. */
  keys: Keyset["keys"];
}

export type KeyChange = (current: SigningKeys) => SigningKeys | Promise<SigningKeys>;

// More keys would take BOOTSEAL_KEYS past the 5 KB that a Worker's secret may hold.
const MOST_KEYS = 8;

export const renew: KeyChange = (current) => current;

export const rotate: KeyChange = async ({ keys }) => {
  if (keys.length >= MOST_KEYS)
    throw failed(`a keyset lists at most ${MOST_KEYS} keys; revoke old ones`);
  const key = await generateKey();
  return { key, keys: [publicHalf(key), ...keys] };
};

/** Rotates, and revokes every earlier key, in one version of the keyset. */
export const replaceKeys: KeyChange = ({ key }) => rotate({ key, keys: [] });

/** Without a `kid`, revokes every key but the one in use. */
export function revoke(kid: string | undefined): KeyChange {
  return ({ key, keys }) => {
    if (kid === key.kid) throw failed("that key is in use; run bootseal keys rotate first");
    const kept = keys.filter((it) => (kid === undefined ? it.kid === key.kid : it.kid !== kid));
    if (kept.length < keys.length) return { key, keys: kept };
    throw failed(
      kid === undefined
        ? "the keyset has no old key to revoke"
        : `the keyset has no key ${quoted(kid)}`,
    );
  };
}

/**
 * Signs the next version of the keyset with the root key at `paths.root`. Without `days`, it lasts
 * as long as the last one did.
 */
export async function reissue(
  paths: KeyFolder,
  days: number | undefined,
  change: KeyChange,
): Promise<Keyset> {
  const trust = await readTrust(paths.trust);
  const root = await readRoot(paths.root, trust);
  const secrets = await readSecrets(paths);
  const { claims, ...current } = decodeBrokerKeys(secrets.BOOTSEAL_KEYS);
  const { key, keys } = await change({ key: current.key, keys: claims.keys });
  const isKept = (old: { kid: string }): boolean => keys.some(({ kid }) => kid === old.kid);
  if (claims.keys.some(isKept)) await requireUnrevoked(paths, secrets);
  const version = Math.max(claims.version + 1, trust.minKeysetVersion);
  const setting = await issueKeys(
    root,
    key,
    { iss: claims.iss, version, keys },
    days ?? current.days ?? KEYSET_DAYS,
  );
  await writeSecrets(paths, { ...secrets, BOOTSEAL_KEYS: setting });
  // Images built from now on refuse every keyset that lists a revoked key.
  if (!claims.keys.every(isKept)) await writeTrust(paths, { ...trust, minKeysetVersion: version });
  return decodeBrokerKeys(setting).claims;
}
