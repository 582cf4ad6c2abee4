import { type CryptoKey, importJWK, importX509, type JWK, type JWTPayload } from "jose";
import * as z from "zod/mini";
import { within } from "../../deadline.ts";
import { BootsealError, messageOf } from "../../errors.ts";
import { parseJson } from "../../parse.ts";

export const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
] as const;

const KEEP_MS = 10 * 60_000;
export const PAUSE_AFTER_SUCCESS_MS = 30_000;
const PAUSE_AFTER_FAILURE_MS = 5000;
const DEADLINE_MS = 4000;

const secret = z.optional(z.never("this is a secret key; give the public one"));
export const jwksSchema = z.object({
  keys: z.array(
    z.looseObject({
      kid: z.optional(z.string()),
      x5c: z.optional(z.array(z.string())),
      d: secret,
      k: secret,
    }),
    "must be a list of JWKs",
  ),
});

type Jwks = z.infer<typeof jwksSchema>;

/** Gets the text at a URL from the configuration. */
export type Download = (url: string, signal: AbortSignal) => Promise<string>;

/**
 * Calls `tryKeys` with the issuer's keys, and returns the claims that it verified. It returns
 * nothing only when it is certain that the issuer lists no key that signed the token.
 */
export type IssuerKeys = (
  now: number,
  tryKeys: (keys: Key[]) => Promise<JWTPayload | undefined>,
) => Promise<JWTPayload | undefined>;

export interface Key {
  kid: string | undefined;
  alg: string;
  key: CryptoKey;
}

export async function inlineKeys(jwks: Jwks, algorithms: string[]): Promise<IssuerKeys> {
  const keys = await importKeys(jwks, algorithms);
  return (_now, tryKeys) => tryKeys(keys);
}

/**
 * Downloads the keys when they are needed. A pause between downloads keeps forged tokens from
 * flooding the issuer.
 */
export function remoteKeys(url: string, algorithms: string[], download: Download): IssuerKeys {
  let held = { keys: [] as Key[], at: Number.NEGATIVE_INFINITY };
  let attempt = { keys: Promise.resolve(held.keys), at: held.at };

  async function refresh(at: number): Promise<Key[]> {
    const text = await download(url, AbortSignal.timeout(DEADLINE_MS));
    const keys = await importKeys(
      parseJson(jwksSchema, text, "issuer-unavailable", "the JWKS"),
      algorithms,
    );
    if (at > held.at) held = { keys, at };
    return keys;
  }

  return async (now, tryKeys) => {
    const fresh = now - held.at < KEEP_MS ? held.keys : [];
    const claims = await tryKeys(fresh);
    if (claims) return claims;

    // The issuer may have rotated its key. Only a failed signature shows that, since a new key may
    // have no kid, or the old one.
    const pause = held.at === attempt.at ? PAUSE_AFTER_SUCCESS_MS : PAUSE_AFTER_FAILURE_MS;
    const isDue = now - attempt.at >= pause;
    if (isDue) attempt = { keys: refresh(now), at: now };
    const latest = await within(DEADLINE_MS, attempt.keys).catch((error) => {
      const cause = messageOf(error.cause ?? error);
      throw new BootsealError(
        "issuer-unavailable",
        "the issuer's keys are unavailable; try again",
        { cause },
      );
    });
    const retried = latest === fresh ? undefined : await tryKeys(latest);
    if (retried || isDue) return retried;
    // A download that began before this request may lack a new key. The guest is told to retry,
    // because a refusal would end an honest boot.
    throw new BootsealError(
      "issuer-unavailable",
      "the attestation's key is not known yet; try again",
    );
  };
}

/**
 * Imports the keys that can verify tokens. An issuer may list others too, so it is an error only if
 * none is usable.
 */
async function importKeys({ keys }: Jwks, algorithms: string[]): Promise<Key[]> {
  const imports = (keys as object[] as JWK[]).flatMap((jwk) =>
    algorithms
      .filter((alg) => (jwk.alg ?? alg) === alg && jwk.use !== "enc")
      .map(async (alg) => ({ kid: jwk.kid, alg, key: await importKey(jwk, alg) })),
  );
  const usable = (await Promise.allSettled(imports)).flatMap((it) =>
    "value" in it ? [it.value] : [],
  );
  if (usable.length === 0)
    throw new Error(`the JWKS has no public key for ${algorithms.join(" or ")}`);
  return usable;
}

function importKey(jwk: JWK, alg: string): Promise<CryptoKey> {
  if (jwk.n || jwk.x) return importJWK(jwk, alg) as Promise<CryptoKey>;
  // Microsoft Azure Attestation may list a key only as a certificate. The configured source vouches
  // for it, so its chain is not checked.
  return importX509(`-----BEGIN CERTIFICATE-----\n${jwk.x5c?.[0]}\n-----END CERTIFICATE-----`, alg);
}
