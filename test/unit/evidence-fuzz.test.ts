import { describe, expect, test } from "vitest";
import { parseEfiProgram } from "../../infra/cli/measure/efi-program.ts";
import { measureUki } from "../../infra/cli/measure/uki.ts";
import { parseClaims } from "../../shared/attestation/azure-snp/hcl-report.ts";
import { parseIssuers } from "../../shared/attestation/setting.ts";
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
    if (["invalid-request", "attestation-refused"].includes(error.code)) return undefined;
    throw error;
  }
}

const verify = (credential) =>
  unlessRefused(() =>
    verifyAttestation(issuers, credential, NONCE.toString("base64url"), Date.now()),
  );

describe.each(PRESETS)("%s", async (preset) => {
  const evidence = createMachine(preset, amd).evidence(NONCE);
  const honest = await verify(credentialOf(preset, evidence));

  test.each(Object.keys(evidence))(
    "a damaged %s is refused, or proves nothing new",
    async (name) => {
      expect(honest).toBeDefined();
      const bytes = evidence[name];
      const step = Math.ceil(bytes.length / 100);
      const cuts = Array.from({ length: bytes.length / step }, (_, it) =>
        bytes.subarray(0, it * step),
      );
      for (const damaged of [...(await binaryMutationsOf(bytes, RUNS)), ...cuts]) {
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
