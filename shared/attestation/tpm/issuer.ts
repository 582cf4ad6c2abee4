import { base64url, CompactEncrypt } from "jose";
import * as z from "zod/mini";
import { toBytes } from "../../bytes.ts";
import { CIPHER } from "../../signing/compact.ts";
import { binary, digestIdFault, nonceBytes, parseEvidence } from "../evidence.ts";
import { commonFields, type Issuer, type Proof, refuseAttestation } from "../issuer.ts";
import { BOOT_MEASUREMENTS, bootFields, measureBoot } from "./boot.ts";
import { makeCredential } from "./make-credential.ts";
import {
  ATTRIBUTE,
  importEk,
  nameOf,
  type PublicArea,
  parsePublicArea,
  tpmIdOf,
  type WebKey,
} from "./public-area.ts";
import { verifyQuote } from "./quote.ts";

const preset = z.literal("tpm");
export const tpmEntrySchema = z.strictObject({ ...commonFields, preset });
const evidenceSchema = z.strictObject({
  preset,
  ek: binary(1024),
  ak: binary(1024),
  ...bootFields,
});

export function tpmIssuer(entry: z.infer<typeof tpmEntrySchema>): Issuer {
  return {
    name: entry.name,
    origin: { field: "preset", value: entry.preset },
    measurementForms: BOOT_MEASUREMENTS,
    mustPin: [["image"]],
    measurement: entry.measurement ?? {},
    idFault: (id) => digestIdFault(id, "what bootseal tpm-id prints"),
    verify,
  };
}

/**
 * The endorsement key (EK) names the TPM, and the attestation key (AK) signs its quote. Nothing in
 * the evidence shows that the two are in one TPM, or in any. The seal is what enforces that.
 */
async function verify(credential: string, nonce: string): Promise<Proof> {
  const evidence = parseEvidence(evidenceSchema, credential);
  const ek = parsePublicArea(evidence.ek, "the EK");
  const ak = parsePublicArea(evidence.ak, "the AK");
  requireUse(ek, "EK", "decrypt");
  requireUse(ak, "AK", "sign");
  if (ek.aesBits === 0) refuseAttestation("its EK has no cipher with which to protect a secret");
  const pcrs = await verifyQuote(evidence, ak.key, nonceBytes(nonce));
  const ekKey = await importEk(ek.key, ek.nameHash.name);
  return {
    id: await tpmIdOf(ekKey),
    measurements: await measureBoot(pcrs, evidence.eventLog),
    seal: (reply) => seal(reply, ek, ekKey, ak),
  };
}

/**
 * A key that is not restricted would sign an invented quote. So could whoever holds a copy of a key
 * that was made outside the TPM, or that may leave it.
 */
function requireUse({ attributes }: PublicArea, what: string, use: "sign" | "decrypt"): void {
  const required = ["fixedTPM", "fixedParent", "sensitiveDataOrigin", "restricted", use] as const;
  const lacking = required.find((name) => !(attributes & ATTRIBUTE[name]));
  if (lacking) refuseAttestation(`its ${what} lacks the attribute ${lacking}`);
  if (attributes & ATTRIBUTE.sign && attributes & ATTRIBUTE.decrypt)
    refuseAttestation(`its ${what} can both sign and decrypt`);
}

async function seal(reply: string, ek: PublicArea, ekKey: WebKey, ak: PublicArea): Promise<string> {
  const secret = crypto.getRandomValues(new Uint8Array(32));
  const wrapped = await makeCredential(ek, ekKey, await nameOf(ak), secret);
  return new CompactEncrypt(toBytes(reply))
    .setProtectedHeader({ alg: "dir", enc: CIPHER, cty: "JWT", tpm: base64url.encode(wrapped) })
    .encrypt(secret);
}
