import { decodeJwt } from "jose";
import * as z from "zod/mini";
import { quoted } from "../errors.ts";
import { parseEvidence } from "./evidence.ts";
import { type Issuer, type Origin, type Proof, refuseAttestation } from "./issuer.ts";
import { measurementFault } from "./measurement.ts";

const evidenceSchema = z.object({ preset: z.string() });

export interface Attestation extends Proof {
  issuer: Issuer;
}

/**
 * Checks everything about a credential that does not depend on the instance's record. The
 * credential is a service's JWT, or a JSON object of evidence. `now` is in milliseconds.
 */
export async function verifyAttestation(
  issuers: Issuer[],
  credential: string,
  nonce: string,
  now: number,
): Promise<Attestation> {
  const origin = originOf(credential);
  const issuer = issuerFor(issuers, origin);
  if (!issuer) {
    const what = origin.field === "iss" ? "issuer" : "preset";
    refuseAttestation(`its ${what} ${quoted(origin.value)} is not configured`);
  }
  const proof = await issuer.verify(credential, nonce, now);
  const fault = measurementFault(issuer, issuer.measurement, proof.measurements);
  return fault ? refuseAttestation(fault) : { ...proof, issuer };
}

export function issuerFor(issuers: Issuer[], { field, value }: Origin): Issuer | undefined {
  return issuers.find(({ origin }) => origin.field === field && origin.value === value);
}

/** The result only chooses an issuer, which then checks the whole credential. */
function originOf(credential: string): Origin {
  if (credential.startsWith("{")) {
    const { preset } = parseEvidence(evidenceSchema, credential);
    return { field: "preset", value: preset };
  }
  try {
    const { iss } = decodeJwt(credential);
    return { field: "iss", value: typeof iss === "string" ? iss : "" };
  } catch {
    return refuseAttestation("it is not a signed JWT");
  }
}
