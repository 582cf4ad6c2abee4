// The compiled agent gets this in place of jose, which the compiler cannot build. It has only the
// primitives under the verifier, for ES256 alone. The tests compare its verdicts with jose's.

import { createPublicKey, hash, verify } from "node:crypto";
import { toLossyText, toText } from "./bytes.ts";

interface Point {
  kty: string;
  crv: string;
  x: string;
  y: string;
}

const DOT = 0x2e;

export const base64url = {
  encode(input: Uint8Array | string): string {
    // The compiler must know which form of `Buffer.from` each call is.
    const bytes = typeof input === "string" ? Buffer.from(input) : Buffer.from(input);
    return bytes.toString("base64url");
  },

  /** Like jose, this accepts white space and padding, and throws on anything else that is amiss. */
  decode(input: Uint8Array | string): Uint8Array {
    const text = typeof input === "string" ? input : toLossyText(input);
    const bytes = Buffer.from(text, "base64url");
    // Buffer skips whatever is not base64. Encoding again is the quick way to see that it had no need.
    if (bytes.toString("base64url") === text) return bytes;
    const joined = text.replace(/[\t\n\f\r ]+/g, "");
    const digits = joined.length % 4 === 0 ? joined.replace(/==?$/, "") : joined;
    if (digits.length % 4 === 1 || /[^\w-]/.test(digits))
      throw new TypeError("this is not base64url");
    return Buffer.from(digits, "base64url");
  },
};

export async function calculateJwkThumbprint({ crv, kty, x, y }: Point): Promise<string> {
  const members = `{"crv":${JSON.stringify(crv)},"kty":${JSON.stringify(kty)},"x":${JSON.stringify(x)},"y":${JSON.stringify(y)}}`;
  return hash("sha256", members, "base64url");
}

export function decodeProtectedHeader(token: { protected: string }): Record<string, unknown> {
  const header: unknown = JSON.parse(toText(base64url.decode(token.protected)));
  if (typeof header !== "object" || header === null || Array.isArray(header))
    throw new TypeError("the header is not a JSON object");
  return header as Record<string, unknown>;
}

/** The verifier has already checked that the JWS has three parts, and what its header asks for. */
export async function compactVerify(
  jws: Uint8Array,
  { kty, crv, x, y }: Point,
  _options: { algorithms: "ES256"[] },
): Promise<{ payload: Uint8Array }> {
  const dot = jws.lastIndexOf(DOT);
  const key = createPublicKey({ key: { kty, crv, x, y }, format: "jwk" });
  const signature = base64url.decode(jws.subarray(dot + 1));
  if (!verify("sha256", jws.subarray(0, dot), { key, dsaEncoding: "ieee-p1363" }, signature))
    throw new Error("the signature does not match");
  return { payload: base64url.decode(jws.subarray(jws.indexOf(DOT) + 1, dot)) };
}
