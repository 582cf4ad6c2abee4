import { hash } from "node:crypto";
import { BootsealError } from "../../../shared/errors.ts";
import { limits } from "../../../shared/limits.ts";
import { readBytes } from "../../files.ts";
import type { Hardware } from "./hardware.ts";

/** The fields of evidence, by name. */
export type Evidence = Record<string, Buffer>;

/** Has the key `ak` sign the PCRs and the nonce, and adds the log of what was measured into them. */
export async function bootEvidence(
  hardware: Hardware,
  ak: number,
  nonce: Buffer,
): Promise<Evidence> {
  const { quote, signature } = await hardware.tpm.quote(ak, nonce);
  const pcrs = await hardware.tpm.readPcrs();
  // The kernel and systemd extend some PCRs while a boot goes on. A quote ends with their digest.
  if (hash("sha256", pcrs, "hex") !== quote.subarray(quote.length - 32).toString("hex"))
    throw new BootsealError("unreachable", "a PCR changed while it was being quoted");
  const eventLog = Buffer.from(await readBytes(hardware.eventLog, limits.eventLogBytes));
  return { quote, signature, pcrs, eventLog };
}
