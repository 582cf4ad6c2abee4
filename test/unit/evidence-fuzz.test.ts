import { X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import { parseEfiProgram } from "../../infra/cli/measure/efi-program.ts";
import { keyIn } from "../../infra/cli/measure/endorsement-key.ts";
import { measureUki } from "../../infra/cli/measure/uki.ts";
import { parseClaims } from "../../shared/attestation/azure-snp/hcl-report.ts";
import { parseIssuers } from "../../shared/attestation/setting.ts";
import { importEk, tpmIdOf } from "../../shared/attestation/tpm/public-area.ts";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { createAmd } from "../support/evidence/amd.ts";
import { credentialOf } from "../support/evidence/boot.ts";
import { efiProgram, UKI_SECTIONS } from "../support/evidence/efi.ts";
import { createMachine, entriesFor, PRESETS } from "../support/evidence/machines.ts";
import { binaryMutationsOf, mutationsOf } from "../support/fuzz.ts";

const RUNS = Number(process.env.FUZZ_RUNS ?? 300);
const NONCE = Buffer.alloc(32, 7);
const amd = createAmd();
const issuers = await parseIssuers(JSON.stringify(entriesFor(amd)));
/** Every byte of these is signed or hashed. */
const RIGID = ["quote", "signature", "pcrs", "report", "ark"];

/** Returns the result, or nothing after a clean refusal. Any other error fails the test. */
async function unlessRefused(attempt) {
  try {
    return await attempt();
  } catch (error) {
    if (["invalid-request", "invalid-file", "attestation-refused"].includes(error.code))
      return undefined;
    throw error;
  }
}

const check = (credential) =>
  verifyAttestation(issuers, credential, NONCE.toString("base64url"), Date.now());
const verify = (credential) => unlessRefused(() => check(credential));

describe.each(PRESETS)("%s", async (preset) => {
  const evidence = createMachine(preset, amd).evidence(NONCE);
  const honest = await verify(credentialOf(preset, evidence));

  test.each(Object.keys(evidence))(
    "a damaged %s is refused, or proves nothing new",
    async (name) => {
      expect(honest).toBeDefined();
      for (const damaged of await binaryMutationsOf(evidence[name], RUNS)) {
        const proof = await verify(credentialOf(preset, { ...evidence, [name]: damaged }));
        if (RIGID.includes(name)) expect(proof).toBeUndefined();
        if (!proof) continue;
        expect(proof.measurements).toEqual(honest.measurements);
        // Another EK is another TPM, to which the reply can still be sealed.
        if (name !== "ek") expect(proof.id).toBe(honest.id);
        await proof.seal?.("a reply");
      }
    },
  );

  test.each(Object.keys(evidence))("%s is a 400 wherever it is cut", async (name) => {
    // The zeros after Azure's claims are padding, which nothing reads.
    const bytes = evidence[name];
    const end = name === "hclReport" ? bytes.indexOf(0, 1236) : bytes.length;
    for (let length = 0; length < end; length++) {
      const credential = credentialOf(preset, { ...evidence, [name]: bytes.subarray(0, length) });
      await expect(check(credential), `${length}`).rejects.toMatchObject({
        code: "invalid-request",
      });
    }
  });

  test("damaged JSON is refused, or proves nothing new", async () => {
    for (const credential of await mutationsOf(credentialOf(preset, evidence), RUNS)) {
      const proof = await verify(credential);
      if (proof) expect(proof.measurements).toEqual(honest.measurements);
    }
  });
});

test("Azure's claims are refused cleanly, even if they were signed", async () => {
  const { hclReport } = createMachine("azure-snp", amd).evidence(NONCE);
  const claims = hclReport.subarray(1236, hclReport.indexOf(0, 1236));
  const results = await Promise.all(
    (await binaryMutationsOf(claims, RUNS)).map((it) => unlessRefused(() => parseClaims(it))),
  );
  expect(new Set(results.map(Boolean))).toEqual(new Set([true, false]));
});

test("a damaged unified kernel image is measured or refused cleanly", async () => {
  const measured = [];
  for (const file of await binaryMutationsOf(efiProgram(UKI_SECTIONS), 5 * RUNS))
    measured.push(
      Boolean(await unlessRefused(() => measureUki(parseEfiProgram(file, "it"), [], "it"))),
    );
  expect(new Set(measured)).toEqual(new Set([true, false]));
});

const { ek } = createMachine("tpm", amd).evidence(NONCE);
const { vek, ask } = amd.createChip().chain;
const certificate = new X509Certificate(vek);

test.each([
  ["a TPM2B_PUBLIC", ek],
  ["a certificate in DER", vek],
  ["a certificate in PEM", Buffer.from(certificate.toString())],
  ["an RSA key in DER", new X509Certificate(ask).publicKey.export({ format: "der", type: "spki" })],
  ["a key in PEM", Buffer.from(certificate.publicKey.export({ format: "pem", type: "spki" }))],
])("tpm-id reads %s that is damaged, or refuses it cleanly", async (_, bytes) => {
  const isRead = [];
  for (const file of [bytes, ...(await binaryMutationsOf(bytes, RUNS))]) {
    const id = async () => tpmIdOf(await importEk(keyIn(file, "it"), "SHA-256"));
    isRead.push(Boolean(await unlessRefused(id)));
  }
  expect(new Set(isRead)).toEqual(new Set([true, false]));
});
