import { decodeProtectedHeader, errors, type JWTPayload, jwtVerify } from "jose";
import { toBase64 } from "../../base64.ts";
import { INSTANCE_ID } from "../../instance-id.ts";
import { refuseNonce } from "../evidence.ts";
import { type Proof, refuseAttestation } from "../issuer.ts";
import type { IssuerFields, Rule } from "./fields.ts";
import type { IssuerKeys, Key } from "./keys.ts";
import { claimAt, ruleFault } from "./rules.ts";

const CLOCK_SKEW_SECONDS = 30;

/** The terms on which an attestation service's tokens are believed. */
export interface Service {
  algorithms: string[];
  keys: IssuerKeys;
  audience: string | undefined;
  maxAgeSeconds: number;
  rules: Rule[];
  id: NonNullable<IssuerFields["id"]>;
  nonce: NonNullable<IssuerFields["nonce"]>;
  /** The JSON Pointer to each measurement in a token. */
  measurementClaims: Record<string, string>;
}

/** Checks a token whose `iss` names this service. */
export async function verifyToken(
  service: Service,
  jwt: string,
  nonce: string,
  now: number,
): Promise<Proof> {
  // Nothing read here is trusted until the signature over it has been checked.
  const { alg, kid } = peek(jwt);
  if (!service.algorithms.includes(alg))
    refuseAttestation(`its algorithm is not ${service.algorithms.join(" or ")}`);
  // Trustee gives neither its key nor its tokens a kid.
  const fits = (key: Key): boolean => key.alg === alg && (!key.kid || !kid || key.kid === kid);
  const claims = await service.keys(now, (keys) =>
    signedClaims(service, jwt, keys.filter(fits), now),
  );
  if (!claims) refuseAttestation("it is not signed by a key of its issuer");

  // This stops a replay: a token that the host overheard has the nonce of another request and
  // another key.
  const expected = service.nonce.encoding === "base64" ? toBase64(nonce) : nonce;
  if (![claimAt(claims, service.nonce.claim)].flat().includes(expected)) refuseNonce();

  const fault = service.rules.map((rule) => ruleFault(claims, rule)).find(Boolean);
  if (fault) refuseAttestation(fault);
  const measured = Object.entries(service.measurementClaims).map(([name, pointer]) => [
    name,
    claimAt(claims, pointer),
  ]);
  return { id: idOf(service, claims), measurements: Object.fromEntries(measured) };
}

/** The header only chooses among the issuer's keys: its jwk, jku, x5c and x5u are never read. */
function peek(jwt: string): { alg: string; kid: string } {
  try {
    const { alg = "", kid = "" } = decodeProtectedHeader(jwt);
    return { alg, kid };
  } catch {
    return refuseAttestation("it is not a signed JWT");
  }
}

async function signedClaims(
  { audience, maxAgeSeconds }: Service,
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

function idOf({ id: { claim, lowercase } }: Service, claims: JWTPayload): string {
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
