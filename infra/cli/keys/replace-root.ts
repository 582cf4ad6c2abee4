import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { decodeProtectedHeader } from "jose";
import { failed } from "../../../shared/errors.ts";
import { generateKey, publicHalf } from "../../../shared/signing/issue.ts";
import { type Keyset, type PrivateKey, privateKeySchema } from "../../../shared/signing/keyset.ts";
import { decodeBrokerKeys } from "../../../shared/signing/signer.ts";
import { readJsonFile, toJsonFile } from "../../files.ts";
import { hideSecretFile, writeSecretFile } from "../output-file.ts";
import { type KeyFolder, readRoot, readSecrets, readTrust, writeTrust } from "./key-folder.ts";
import { reissue, replaceKeys } from "./reissue.ts";

/**
 * Makes the spare key the root, and generates a new spare. The old root is not needed, as it may be
 * lost.
 */
export async function replaceRoot(
  paths: KeyFolder,
  sparePath: string,
  days: number | undefined,
): Promise<Keyset> {
  const trust = await readTrust(paths.trust);
  const root = await readRoot(sparePath, trust);
  const { keyset } = decodeBrokerKeys((await readSecrets(paths)).BOOTSEAL_KEYS);
  const inUse = decodeProtectedHeader(keyset).kid;
  // The keyset's root is gone from trust.json only if an earlier run stopped halfway. To go on
  // would promote that run's new spare, which no image pins yet.
  if (!trust.keys.some(({ kid }) => kid === inUse))
    throw failed("an earlier replace-root was cut short; finish it with keys rotate --revoke");
  if (inUse === root.kid)
    throw failed(`${sparePath} is the root in use; give the spare with --spare`);

  // If git would take either key, neither is written.
  for (const path of [paths.root, paths.spareRoot]) hideSecretFile(path);
  const spare = await generateKey();
  await saveRoot(paths.root, root);
  await saveRoot(paths.spareRoot, spare, root);
  await writeTrust(paths, { ...trust, keys: [publicHalf(root), publicHalf(spare)] });
  return reissue(paths, days, replaceKeys);
}

/**
 * Writes a root key. A lost one cannot be made again, so a key that is already at `path` is first
 * copied aside, unless it is the one that has been `saved` elsewhere.
 */
async function saveRoot(path: string, key: PrivateKey, saved: PrivateKey = key): Promise<void> {
  const earlier = existsSync(path) ? await readJsonFile(privateKeySchema, path) : saved;
  if (earlier.d !== saved.d)
    await writeSecretFile(
      join(dirname(path), `retired-${encodeURIComponent(earlier.kid)}.json`),
      toJsonFile(earlier),
    );
  await writeSecretFile(path, toJsonFile(key));
}
