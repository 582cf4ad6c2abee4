import { createPublicKey, type KeyObject, X509Certificate } from "node:crypto";
import type { Command } from "commander";
import type { JWK } from "jose";
import { importEk, parsePublicArea, tpmIdOf } from "../../../shared/attestation/tpm/public-area.ts";
import type { Bytes } from "../../../shared/bytes.ts";
import { BootsealError } from "../../../shared/errors.ts";
import { readBytes } from "../../files.ts";
import { type JsonOption, jsonOption } from "../options.ts";
import { printResult, say } from "../output.ts";

const FILE_BYTES = 64 * 1024;

export function addTo(program: Command): void {
  program
    .command("tpm-id")
    .description("print the instance id that a TPM attests as")
    .argument("<file>", "the certificate or public key of its endorsement key (EK)")
    .addOption(jsonOption())
    .action(printId);
}

async function printId(file: string, options: JsonOption): Promise<void> {
  const key = keyIn(await readBytes(file, FILE_BYTES), file);
  const id = await tpmIdOf(await importEk(key, "SHA-256"));
  printResult(options, { id }, () => [id]);
  if (Buffer.from(key.n ?? "", "base64url").length !== 256)
    say(
      "Warning: this is not the TPM's RSA-2048 EK, which is the usual one to attest with. Each EK has its own id.",
    );
}

function keyIn(bytes: Bytes, file: string): JWK {
  const buffer = Buffer.from(bytes);
  // tpm2_readpublic writes a TPM2B_PUBLIC, which starts with the length of the rest.
  if (bytes.length > 2 && buffer.readUInt16BE() === bytes.length - 2)
    return parsePublicArea(bytes, file).key;
  const forms: (() => KeyObject)[] = [
    () => new X509Certificate(buffer).publicKey,
    () => createPublicKey({ key: buffer, format: "der", type: "spki" }),
    () => createPublicKey(buffer),
  ];
  for (const read of forms) {
    try {
      return read().export({ format: "jwk" }) as JWK;
    } catch {
      // The file may be in the next form.
    }
  }
  throw new BootsealError(
    "invalid-file",
    `${file} must hold an EK's certificate or public key, as PEM, DER or a TPM2B_PUBLIC`,
  );
}
