import { base64url } from "jose";
import * as z from "zod/mini";
import { digest } from "../bytes.ts";

export const IMAGE_TYPE = "bootseal-image+jwt";
export const INSTANCE_TYPE = "bootseal-instance+jwt";
export const ACCESS_TYPE = "bootseal-access+jwt";
export const REPLY_SECONDS = 3600;
export const NONCE = /^[\w-]{16,128}$/;

// The claims have no `iat` or `nbf`, because a VM's clock is often behind at first boot.
export const imageClaimsSchema = z.object({
  /** The broker's issuer name, which must be the one in trust.json. */
  iss: z.string(),
  /** When the reply expires, in seconds since 1970. It is checked only if no nonce was sent. */
  exp: z.int(),
  /** The nonce of the request, if it had one. */
  nonce: z.optional(z.string()),
  /** The selector that the reply answers. */
  selector: z.record(z.string(), z.string()),
  /** The digest of the catalog revision that the reply was rendered from. */
  revision: z.string(),
  /** The names of the layers that applied, in order. */
  layers: z.array(z.string()),
  /** The vendor-data for cloud-init. */
  "vendor-data": z.string(),
  /** The configs for Ignition, in the order in which they are merged. */
  ignition: z.array(z.object({ name: z.string(), config: z.string() })),
});

export const accessSchema = z.object({
  /** One line of authorized_keys for each item. */
  sshKeys: z.array(z.string()),
  admin: z.optional(z.object({ name: z.string(), passwordHash: z.optional(z.string()) })),
});

export const instanceClaimsSchema = z.extend(imageClaimsSchema, {
  /** The instance's id. */
  sub: z.string(),
  /** The SHA-256, in base64url, of the credential that the guest showed. */
  credential: z.string(),
  /** The RFC 7638 thumbprint of the key that the reply is encrypted to. */
  recipient: z.string(),
  /** The meta-data for cloud-init's NoCloud datasource. */
  "meta-data": z.string(),
  /** The network-config for cloud-init's NoCloud datasource. */
  "network-config": z.string(),
  /** The tenant's user-data in base64, or null if there is none. */
  "user-data": z.nullable(z.string()),
  /** The credential for `/instance-report`, which can do nothing else. */
  "report-token": z.optional(z.string()),
  /** With `token` delivery, who may log in. A guest that syncs starts from this. */
  access: z.optional(accessSchema),
});

/** All but `access` mean what they do in an instance's seed. */
export const accessClaimsSchema = z.object({
  iss: z.string(),
  exp: z.int(),
  nonce: z.optional(z.string()),
  sub: z.string(),
  credential: z.string(),
  recipient: z.string(),
  access: accessSchema,
});

/** What an instance's record says of who may log in. */
export type Access = z.infer<typeof accessSchema>;
/** The signed content of a reply from `/instance-access`. */
export type AccessClaims = z.infer<typeof accessClaimsSchema>;
/** The signed content of a reply from `/image-data`: the platform data for one selector. */
export type ImageClaims = z.infer<typeof imageClaimsSchema>;
/**
 * The signed content of a reply from `/instance-data`: the platform data and the instance's own.
 */
export type InstanceClaims = z.infer<typeof instanceClaimsSchema>;

export function randomSecret(): string {
  return base64url.encode(crypto.getRandomValues(new Uint8Array(32)));
}

/** Returns the SHA-256 of a credential, in base64url. */
export async function credentialHash(credential: string): Promise<string> {
  return base64url.encode(await digest("SHA-256", credential));
}

/**
 * Returns what an attestation token's nonce claim must be. It ties the token to one broker, one
 * request and one recipient key.
 */
export async function attestationNonce(
  issuer: string,
  nonce: string,
  thumbprint: string,
): Promise<string> {
  return base64url.encode(await digest("SHA-256", [issuer, nonce, thumbprint].join("\n")));
}
