import { base64url, type CryptoKey, compactVerify, decodeJwt, importJWK } from "jose";
import * as z from "zod/mini";
import { toText } from "../bytes.ts";
import { BootsealError } from "../errors.ts";
import type { Piece } from "../pieces.ts";
import { ALGORITHM, type Keyset, keysetSchema, pointOf, privateKeySchema } from "./keyset.ts";
import { signCompact } from "./sign-compact.ts";

const brokerKeysSchema = z.object({
  key: privateKeySchema,
  keyset: z.string(),
  /**
   * How long the keyset was issued for. Only `bootseal keys` reads this. It is kept here so that
   * secrets.json stays the only file to back up.
   */
  days: z.optional(z.number()),
});

/**
 * One signing key and the keyset that lists it. They are one setting, so that they change together.
 */
type BrokerKeys = z.infer<typeof brokerKeysSchema>;

export interface Signer {
  keyset: Keyset;
  /** Returns a compact JWS. Its payload is the pieces, joined. */
  sign(type: string, payload: Piece[]): Promise<Piece>;
}

/**
 * Writes the setting BOOTSEAL_KEYS. It is base64url, which no shell, env file or portal needs to
 * quote.
 */
export function encodeBrokerKeys(keys: BrokerKeys): string {
  return base64url.encode(JSON.stringify(keys));
}

export function decodeBrokerKeys(setting: string): BrokerKeys & { claims: Keyset } {
  try {
    const keys = brokerKeysSchema.parse(JSON.parse(toText(base64url.decode(setting))));
    return { ...keys, claims: keysetSchema.parse(decodeJwt(keys.keyset)) };
  } catch {
    throw new BootsealError(
      "misconfigured",
      "it is cut short, or was not written by bootseal keys",
    );
  }
}

export async function createSigner(setting: string): Promise<Signer> {
  const { key, keyset, claims } = decodeBrokerKeys(setting);
  const listed = claims.keys.find(({ kid }) => kid === key.kid);
  if (!listed) throw new Error("its signing key is not in its keyset");
  try {
    const privateKey = (await importJWK(key, ALGORITHM)) as CryptoKey;
    const sign: Signer["sign"] = (typ, payload) =>
      signCompact(privateKey, { alg: ALGORITHM, typ, kid: key.kid, keyset }, payload);
    // A trial signature finds a mismatched key when the broker starts, and not when a guest boots.
    await compactVerify(await sign("test", ["test"]), pointOf(listed));
    return { keyset: claims, sign };
  } catch {
    throw new Error("its signing key does not match the public key in its keyset");
  }
}
