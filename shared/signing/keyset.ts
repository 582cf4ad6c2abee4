import * as z from "zod/mini";
import { parseJson } from "../parse.ts";

/**
 * ES256 was chosen because stock jose, PyJWT and openssl all verify it, and Azure Key Vault can
 * hold its keys.
 */
export const ALGORITHM = "ES256";
export const KEYSET_TYPE = "bootseal-keyset+jwt";

const point = { kty: z.literal("EC"), crv: z.literal("P-256"), x: z.string(), y: z.string() };

/** This schema refuses a private key, so that none is ever pinned or served by mistake. */
export const publicKeySchema = z.object({
  ...point,
  kid: z.optional(z.string()),
  d: z.optional(z.never()),
});
export const privateKeySchema = z.object({ ...point, kid: z.string(), d: z.string() });

// Runtimes differ in what else they would take for a coordinate, so a verifier accepts only this.
const coordinate = z.string().check(z.regex(/^[\w-]{43}$/));
export const pointSchema = z.object({ ...point, x: coordinate, y: coordinate });
const verifyingKeySchema = z.extend(publicKeySchema, { x: coordinate, y: coordinate });

export const keysetSchema = z.object({
  iss: z.string(),
  version: z.int(),
  exp: z.int(),
  keys: z.array(z.extend(verifyingKeySchema, { kid: z.string() })),
});

const trustSchema = z.object({
  /** The issuer name that every keyset and reply must have. */
  issuer: z.string().check(z.minLength(1)),
  /** The oldest keyset version to accept. A keyset lists the broker's current signing keys. */
  minKeysetVersion: z.int(),
  /** The public root keys, one of which must have signed the keyset. */
  keys: z.array(verifyingKeySchema).check(z.minLength(1)),
});

/** A P-256 public key, as a JWK. */
export type PublicKey = Pick<PrivateKey, keyof typeof point>;
export type PrivateKey = z.infer<typeof privateKeySchema>;
/** The signing keys that a root key vouches for. */
export type Keyset = z.infer<typeof keysetSchema>;
/**
 * The content of trust.json, which an image holds so that it can tell its broker's replies from
 * forgeries.
 */
export type Trust = z.infer<typeof trustSchema>;

/**
 * Reads trust.json.
 *
 * @param text The content of the file.
 * @returns The `trust` option of `verifyImageData` and `verifyInstanceData`.
 * @throws {BootsealError} `invalid-file`, if the text is not JSON, has a missing or wrong field, or
 *   holds a private key.
 */
export function parseTrust(text: string): Trust {
  return parseJson(trustSchema, text, "invalid-file", "trust.json");
}

/** Keeps only the members that define the public key, dropping `kid` and any private part. */
export function pointOf({ kty, crv, x, y }: PublicKey): PublicKey {
  return { kty, crv, x, y };
}

/** Converts a time to whole seconds since 1970, as JWT claims count it. */
export function epochSeconds(milliseconds: number = Date.now()): number {
  return Math.floor(milliseconds / 1000);
}

export function formatTime(seconds: number): string {
  return new Date(seconds * 1000).toISOString().replace(".000", "");
}
