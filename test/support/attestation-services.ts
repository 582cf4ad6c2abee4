// One stand-in for each attestation service, for tests that call the verifier without a broker.
import { vi } from "vitest";
import { parseIssuers } from "../../shared/attestation/setting.ts";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { createIssuer, SHAPES } from "./attestation.ts";

export const NONCE = "n".repeat(43);
export const ISOLATION = "x-ms-isolation-tee";
export const signers = Object.fromEntries(
  await Promise.all(Object.keys(SHAPES).map(async (it) => [it, await createIssuer(it)])),
);
export const { maa, trustee } = signers;
export const parse = (entries, download = vi.fn()) =>
  parseIssuers(JSON.stringify(entries), download);
export const entryOf = (preset) => ({ ...signers[preset].entry, jwks: signers[preset].jwks });
/** An edit that sets claims at the top of a token. */
export const top = (fields) => (claims) => Object.assign(claims, fields);

/** Verifies a new VM's token. `options` changes the token, and `fields` the issuer. */
export async function verify(preset, options = {}, fields = {}) {
  const issuers = await parse([{ ...entryOf(preset), ...fields }]);
  const jwt = await signers[preset].sign(SHAPES[preset].newId(), NONCE, options);
  return verifyAttestation(issuers, jwt, NONCE, Date.now());
}
