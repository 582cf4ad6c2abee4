import { randomBytes, randomUUID } from "node:crypto";
import { calculateJwkThumbprint } from "jose";
import { attestationNonce, randomSecret } from "../../../shared/signing/claims.ts";
import { createRecipient } from "../../../shared/signing/encrypt.ts";
import { verifyInstanceData } from "../../../shared/signing/verify.ts";
import { hclReport, LAUNCH } from "./amd.ts";
import { credentialOf, IMAGE_PIN, sha256 } from "./boot.ts";
import { createAk, createTpm } from "./tpm.ts";

export const PRESETS = ["tpm", "sev-snp", "azure-snp"];

/** On Azure, the quote signs this in place of the nonce. */
export const reportDigest = (wrapped) => sha256(wrapped.subarray(32, 1216));

export function entriesFor(amd) {
  return PRESETS.map((preset) => ({
    name: preset,
    preset,
    ...(preset !== "tpm" && { roots: amd.roots() }),
  }));
}

/**
 * Makes a machine of a preset's kind. `evidence` takes the nonce, and optionally another `boot`, a
 * change to the `report` before it is signed, or options for the `quote`.
 */
export function createMachine(preset, amd, chip = amd.createChip()) {
  if (preset === "tpm") {
    const tpm = createTpm();
    const evidence = (nonce, { boot, quote } = {}) => tpm.evidence(nonce, boot, quote);
    return { ...tpm, preset, pins: { image: IMAGE_PIN }, evidence };
  }
  if (preset === "sev-snp") {
    const id = randomBytes(32).toString("hex");
    const evidence = (nonce, { report } = {}) => ({
      ...chip.chain,
      report: chip.report(nonce, id, report),
    });
    return { id, preset, pins: { measurement: LAUNCH }, evidence };
  }
  const [id, ak] = [randomUUID(), createAk("rsa")];
  const evidence = (nonce, { boot, report, quote } = {}) => {
    const wrapped = hclReport(chip, id, ak.publicKey, nonce, report);
    return { ...chip.chain, hclReport: wrapped, ...ak.quote(reportDigest(wrapped), boot, quote) };
  };
  return { id, ak, preset, pins: { measurement: LAUNCH, image: IMAGE_PIN }, evidence };
}

export function register(broker, { id, preset, pins }, userData = "") {
  const attestation = { issuer: preset, measurement: pins };
  return broker.register(id, { delivery: "attested", attestation, userData: btoa(userData) });
}

/** Makes a guest's request. `open` decrypts and verifies a reply that has no seal on it. */
export async function requestOf({ preset, evidence }, trust, options?) {
  const [nonce, { key, decrypt }] = [randomSecret(), await createRecipient()];
  const commitment = await attestationNonce(trust.issuer, nonce, await calculateJwkThumbprint(key));
  const credential = credentialOf(
    preset,
    await evidence(Buffer.from(commitment, "base64url"), options),
  );
  return {
    body: { delivery: "attested", credential, nonce, key },
    open: async (jwe) =>
      (await verifyInstanceData(await decrypt(jwe), { trust, credential, nonce, recipient: key }))
        .claims,
  };
}

export const post = (broker, body) =>
  broker.request("/instance-data", { method: "POST", body: JSON.stringify(body) });

/** Attests as the machine, and returns the verified claims. */
export async function attest(broker, machine, options?) {
  const { body, open } = await requestOf(machine, broker.keys.trust, options);
  const response = await post(broker, body);
  const text = await response.text();
  if (!response.ok) throw new Error(`${response.status}: ${JSON.parse(text).detail}`);
  return open(machine.unseal ? await machine.unseal(text) : text);
}
