import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { selfSigned } from "../support/certificate.ts";
import { createAmd } from "../support/evidence/amd.ts";
import { createTpm } from "../support/evidence/tpm.ts";
import { bootseal } from "../support/process.ts";

const tpmId = (input) => bootseal(["tpm-id", "-"], { input });
const pemOf = ({ publicKey }) => publicKey.export({ format: "pem", type: "spki" });
const pair = generateKeyPairSync("ec", { namedCurve: "P-384" });

test("every form of a key gives its id", async () => {
  const tpm = createTpm();
  for (const input of [
    pemOf(tpm),
    `\ufeff${pemOf(tpm).replaceAll("\n", "\r\n")}\r\n`,
    tpm.publicKey.export({ format: "der", type: "spki" }),
    tpm.evidence(Buffer.alloc(32)).ek,
  ])
    expect(await tpmId(input)).toMatchObject({ code: 0, stdout: `${tpm.id}\n`, stderr: "" });
});

test("a certificate gives its key's id, even with the padding of a TPM's index", async () => {
  const padded = Buffer.concat([selfSigned(pair.privateKey).raw, Buffer.alloc(200, 0xff)]);
  expect(await tpmId(padded)).toMatchObject({ code: 0, stdout: (await tpmId(pemOf(pair))).stdout });
});

test("an EK that the agent does not use gets a warning", async () =>
  expect((await tpmId(pemOf(pair))).stderr).toContain("RSA-2048"));

test.each([
  ["text", "hello", "must hold an EK's"],
  ["a CA's certificate", createAmd().createChip().chain.ask, "a CA's certificate"],
  ["a private key", pair.privateKey.export({ format: "pem", type: "pkcs8" }), "a private key"],
  ["RSA-1024", pemOf(generateKeyPairSync("rsa", { modulusLength: 1024 })), "cannot attest"],
  ["P-521", pemOf(generateKeyPairSync("ec", { namedCurve: "P-521" })), "cannot attest"],
  ["Ed25519", pemOf(generateKeyPairSync("ed25519")), "cannot attest"],
])("%s is refused", async (_, input, reason) =>
  expect(await tpmId(input)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(reason),
  }),
);
