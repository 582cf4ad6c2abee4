import type { Command } from "commander";
import { importEk, tpmIdOf } from "../../../shared/attestation/tpm/public-area.ts";
import { readBytes } from "../../files.ts";
import { keyIn } from "../measure/endorsement-key.ts";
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
