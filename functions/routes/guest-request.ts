import { calculateJwkThumbprint } from "jose";
import * as z from "zod/mini";
import type { Bytes } from "../../shared/bytes.ts";
import { credentialHash, NONCE } from "../../shared/signing/claims.ts";
import { encryptTo } from "../../shared/signing/encrypt.ts";
import { pointOf, publicKeySchema } from "../../shared/signing/keyset.ts";
import type { Services } from "../broker/context.ts";
import { signClaims } from "./sign.ts";

/** What a verifying guest sends when it asks for its instance's secrets. */
export const guestRequestSchema = z.strictObject({
  credential: z.string(),
  nonce: z.string().check(z.regex(NONCE, "must be 16 to 128 base64url characters")),
  key: publicKeySchema,
});

type GuestRequest = z.output<typeof guestRequestSchema>;

/** The thumbprint of the guest's key. A malformed key has an empty one, and `encryptTo` refuses it. */
export function recipientOf({ key }: GuestRequest): Promise<string> {
  return calculateJwkThumbprint(pointOf(key)).catch(() => "");
}

/** Signs an instance's `claims` for this one request, and encrypts them to the request's key. */
export async function signAndEncrypt(
  services: Services,
  type: string,
  request: GuestRequest,
  { id, claims }: { id: string; claims: Bytes },
): ReturnType<typeof encryptTo> {
  const binding = {
    nonce: request.nonce,
    sub: id,
    credential: await credentialHash(request.credential),
    recipient: await recipientOf(request),
  };
  return encryptTo(request.key, await signClaims(services, type, binding, claims));
}
