// The agent reads what a TPM and the VM's host give it. The TPM's responses here are swtpm's own.
import { afterAll, expect, test } from "vitest";
import { certificatesIn } from "../../infra/guest/attest/azure-snp.ts";
import { closeTpm } from "../../infra/guest/attest/close.ts";
import { certificateIn } from "../../infra/guest/attest/sev-snp.ts";
import { Tpm } from "../../infra/guest/attest/tpm.ts";
import { TpmAttester } from "../../infra/guest/attest/tpm-attester.ts";
import { parseIssuers } from "../../shared/attestation/setting.ts";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { BootsealError } from "../../shared/errors.ts";
import { certificateTable, createAmd, metadataAnswer } from "../support/evidence/amd.ts";
import { credentialOf } from "../support/evidence/boot.ts";
import { binaryMutationsOf, mutationsOf } from "../support/fuzz.ts";
import { startBootedTpm } from "../support/swtpm.ts";

const RUNS = Number(process.env.FUZZ_RUNS ?? 300);
const NONCE = Buffer.alloc(32, 7);
const REPLY = "a reply";
const { chain } = createAmd().createChip();
const swtpm = await startBootedTpm();
afterAll(() => swtpm.stop());

const cutsOf = (bytes) => Array.from(bytes, (_, length) => bytes.subarray(0, length));

/** Returns the result, or nothing after one of the agent's own errors. Any other fails the test. */
async function unlessRefused(attempt) {
  try {
    return await attempt();
  } catch (error) {
    if (error instanceof BootsealError) return undefined;
    throw error;
  }
}

const attesterOn = (tpm) => new TpmAttester({ tpm, eventLog: swtpm.eventLog });
/** An attester on the real TPM, and a reply that the broker's code has sealed to it. */
const attester = attesterOn(new Tpm(swtpm.transmit));
const { seal } = await verifyAttestation(
  await parseIssuers('[{"name": "tpm", "preset": "tpm"}]'),
  credentialOf("tpm", await attester.gather(NONCE)),
  NONCE.toString("base64url"),
  0,
);
const sealed = Buffer.from(await seal(REPLY));
const opened = async (it, reply) => Buffer.from(await it.unseal(Buffer.from(reply))).toString();

test("a damaged seal is refused, or opens to the same reply", async () => {
  expect(await opened(attester, sealed)).toBe(REPLY);
  for (const reply of await binaryMutationsOf(sealed, RUNS))
    expect([REPLY, undefined]).toContain(await unlessRefused(() => opened(attester, reply)));
});

const { tpm: wrapped } = JSON.parse(Buffer.from(`${sealed}`.split(".")[0], "base64url"));

test.each([
  ["a quote", (tpm) => attesterOn(tpm).gather(NONCE)],
  [
    "a secret",
    // The first attester's AK is still loaded, as the first key that swtpm made.
    (tpm) => tpm.activateCredential(0x80000000, 0x81010001, Buffer.from(wrapped, "base64url")),
  ],
  ["an index", (tpm) => tpm.readIndex(0x01c00002)],
  ["the closing", closeTpm],
])("each of the TPM's responses for %s is read or refused cleanly", async (_, work) => {
  const responses = [];
  await work(
    new Tpm(async (command) => {
      responses.push(await swtpm.transmit(command));
      return responses.at(-1);
    }),
  );
  const replay = (list) => {
    const last = list.at(-1);
    return work(new Tpm(async () => list.shift() ?? last));
  };
  await replay([...responses]);
  for (const [index, response] of responses.entries()) {
    for (const cut of cutsOf(response))
      await expect(replay(responses.with(index, cut))).rejects.toBeInstanceOf(BootsealError);
    for (const damaged of await binaryMutationsOf(response, RUNS))
      await unlessRefused(() => replay(responses.with(index, damaged)));
  }
});

test("a damaged table of certificates is read or refused cleanly", async () => {
  // Short certificates leave most of the damage to the table's entries.
  const table = certificateTable({ vcek: NONCE, ask: NONCE, ark: Buffer.from("the root") });
  expect(`${certificateIn(table, "ARK")}`).toBe("the root");
  for (const cut of cutsOf(table)) expect(() => certificateIn(cut, "ARK")).toThrow(BootsealError);
  for (const damaged of await binaryMutationsOf(table, RUNS))
    await unlessRefused(() => certificateIn(damaged, "ARK"));
});

test("a damaged chain from Azure's metadata service is read or refused cleanly", async () => {
  const answer = metadataAnswer(chain);
  expect(certificatesIn(answer)).toEqual([chain.vek, chain.ask, chain.ark]);
  for (const damaged of ["null", "", ...(await mutationsOf(answer, RUNS))])
    await unlessRefused(() => certificatesIn(damaged));
});
