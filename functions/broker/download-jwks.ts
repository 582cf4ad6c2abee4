import { readUpTo, toText } from "../../shared/bytes.ts";
import { limits, tooLarge } from "../../shared/limits.ts";

/** Follows no redirect: only the configured URL may name an issuer's keys. */
export async function downloadJwks(url: string, signal: AbortSignal): Promise<string> {
  const { status, body } = await fetch(url, { redirect: "manual", signal });
  if (status !== 200 || !body) {
    await body?.cancel();
    throw new Error(`the JWKS URL answered ${status}`);
  }
  const bytes = await readUpTo(body, limits.jwksBytes);
  if (bytes.length > limits.jwksBytes) throw tooLarge("the JWKS", limits.jwksBytes);
  return toText(bytes);
}
