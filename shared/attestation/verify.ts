import { decodeJwt, decodeProtectedHeader, errors, type JWTPayload, jwtVerify } from "jose";
import { toBase64 } from "../base64.ts";
import { BootsealError, quoted } from "../errors.ts";
import { INSTANCE_ID } from "../instance-id.ts";
import type { Issuer } from "./issuer.ts";
import type { Key } from "./keys.ts";
import { measurementFault } from "./measurement.ts";
import { claimAt, ruleFault } from "./rules.ts";

const CLOCK_SKEW_SECONDS = 30;

export interface Attestation {
  issuer: Issuer;
  /** The instance that the issuer vouches for. */
  id: string;
  claims: JWTPayload;
}

/**
 * Checks everything about an attestation token that does not depend on the instance's record. `now`
 * is in milliseconds.
 */
export async function verifyAttestation(
  issuers: Issuer[],
  jwt: string,
  nonce: string,
  now: number,
): Promise<Attestation> {
  // Nothing read here is trusted until the signature over it has been checked.
  const { alg, kid, iss } = peek(jwt);
  const issuer = issuers.find((it) => it.iss === iss);
  if (!issuer) refuseAttestation(`its issuer ${quoted(iss)} is not configured`);
  if (!issuer.algorithms.includes(alg))
    refuseAttestation(`its algorithm is not ${issuer.algorithms.join(" or ")}`);
  // Trustee gives neither its key nor its tokens a kid.
  const fits = (key: Key): boolean => key.alg === alg && (!key.kid || !kid || key.kid === kid);
  const claims = await issuer.keys(now, (keys) =>
    signedClaims(issuer, jwt, keys.filter(fits), now),
  );
  if (!claims) refuseAttestation("it is not signed by a key of its issuer");

  // This stops a replay: a token that the host overheard has the nonce of another request and
  // another key.
  const expected = issuer.nonce.encoding === "base64" ? toBase64(nonce) : nonce;
  if (![claimAt(claims, issuer.nonce.claim)].flat().includes(expected))
    refuseAttestation("its nonce does not commit to this broker, this request's nonce and its key");

  const fault =
    issuer.rules.map((rule) => ruleFault(claims, rule)).find(Boolean) ??
    measurementFault(issuer, issuer.measurement, claims);
  if (fault) refuseAttestation(fault);
  return { issuer, id: idOf(issuer, claims), claims };
}

export function refuseAttestation(reason: string): never {
  throw new BootsealError("attestation-refused", `the attestation is refused: ${reason}`);
}

/** The header only chooses among the issuer's keys: its jwk, jku, x5c and x5u are never read. */
function peek(jwt: string): { alg: string; kid: string; iss: string } {
  try {
    const { iss } = decodeJwt(jwt);
    const { alg = "", kid = "" } = decodeProtectedHeader(jwt);
    return { alg, kid, iss: typeof iss === "string" ? iss : "" };
  } catch {
    return refuseAttestation("it is not a signed JWT");
  }
}

async function signedClaims(
  { audience, maxAgeSeconds }: Issuer,
  jwt: string,
  keys: Key[],
  now: number,
): Promise<JWTPayload | undefined> {
  const terms = {
    ...(audience && { audience }),
    maxTokenAge: maxAgeSeconds,
    requiredClaims: ["exp"],
    clockTolerance: CLOCK_SKEW_SECONDS,
    currentDate: new Date(now),
  };
  for (const { key } of keys) {
    try {
      return (await jwtVerify(jwt, key, terms)).payload;
    } catch (error) {
      if (error instanceof errors.JWTExpired) refuseAttestation("it is stale");
      if (error instanceof errors.JWTClaimValidationFailed)
        refuseAttestation(`its claim ${error.claim} is missing or wrong`);
    }
  }
  return undefined;
}

function idOf({ id: { claim, lowercase } }: Issuer, claims: JWTPayload): string {
  const pointers = [claim].flat();
  const parts = pointers.map((pointer) => claimAt(claims, pointer));
  // Each part must be text, since a long number would be rounded. Parts are joined with dots, so a
  // dot inside one could give two VMs the same id.
  const isExact = parts.every(
    (it) => typeof it === "string" && (parts.length === 1 || /^[^.]+$/.test(it)),
  );
  const id = isExact ? parts.join(".") : "";
  if (!INSTANCE_ID.test(id)) refuseAttestation(`it has no instance id at ${pointers.join(", ")}`);
  return lowercase ? id.toLowerCase() : id;
}
