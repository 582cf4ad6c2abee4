import { dirname } from "node:path";
import { messageOf } from "../../../shared/errors.ts";
import { decodeBrokerKeys } from "../../../shared/signing/signer.ts";
import type { Voucher } from "../../../shared/signing/verify.ts";
import { type KeyFolder, readSecrets } from "../keys/key-folder.ts";
import { errorWithFix, failure, ok, type Verdict, warning } from "./finding.ts";

/**
 * Compares what the broker signs with against the key folder. A signature cannot show that a
 * rotation or a renewal never arrived, because the old keyset still verifies.
 */
export async function checkKeysApplied(paths: KeyFolder, live: Voucher): Promise<Verdict> {
  const folder = dirname(paths.secrets);
  const { key, claims } = await readSecrets(paths)
    .then(({ BOOTSEAL_KEYS }) => decodeBrokerKeys(BOOTSEAL_KEYS))
    .catch((error) => {
      throw errorWithFix(messageOf(error), `restore ${paths.secrets} from your safe copy`);
    });
  if (key.kid === live.kid && claims.version === live.keysetVersion)
    return ok(`the broker has the key and the keyset in ${folder}`);
  const detail =
    `the broker signs with key ${live.kid} in keyset ${live.keysetVersion}, ` +
    `and ${folder} has key ${key.kid} in keyset ${claims.version}`;
  return claims.version < live.keysetVersion
    ? warning(detail, "replace this folder with the newer one, and do not apply it")
    : failure(detail, `apply the settings in ${folder} to this broker`);
}
