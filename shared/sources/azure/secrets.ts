import { base64url } from "jose";
import { type Bytes, toBytes, toLossyText } from "../../bytes.ts";
import { refuse, tryBase64 } from "../input.ts";

/** Decrypts protected secrets: those that Azure has encrypted to a confidential VM's TPM. */
export interface Protection {
  /** Whether to refuse a secret in clear, which the host could put in place of a protected one. */
  isRequired: boolean;
  unprotect(token: Bytes, field: string): Promise<Bytes>;
}

/** Returns the secret in clear, or throws: ciphertext never comes out. */
export async function reveal(
  value: Bytes,
  field: string,
  protection: Protection | undefined,
): Promise<Bytes> {
  if (!isProtected(value)) {
    return protection?.isRequired
      ? refuse(`${field} is in clear, but this VM takes only protected secrets`)
      : value;
  }
  if (!protection)
    refuse(`${field} is encrypted to the VM, so only bootseal-guest azure, there, can read it`);
  const secret = await protection.unprotect(value, field);
  return secret.length === 0 || isProtected(secret) ? refuse(`${field} did not decrypt`) : secret;
}

/**
 * Decodes custom data or user data, which is base64. A protected secret may come either inside the
 * base64 or instead of it.
 */
export async function revealTenantData(
  text: string,
  field: string,
  protection: Protection | undefined,
): Promise<Bytes> {
  const raw = toBytes(text);
  if (!isProtected(raw))
    return reveal(tryBase64(text) ?? refuse(`${field} is not base64`), field, protection);
  const secret = await reveal(raw, field, protection);
  // The secret may itself be base64. A config cannot be mistaken for that: JSON has braces, and
  // cloud-init's formats have a # or a colon.
  return tryBase64(toLossyText(secret)) ?? secret;
}

/**
 * A protected secret is a JWT with Azure's own header field. Only the header is examined, so a
 * damaged token still counts as protected, and a JWT that the tenant wrote does not.
 */
function isProtected(value: Bytes): boolean {
  const header = /^\s*(eyJ[\w-]*)/.exec(toLossyText(value))?.[1] ?? "";
  const whole = header.slice(0, header.length - (header.length % 4));
  return toLossyText(base64url.decode(whole)).includes("x-az-cvm-purpose");
}
