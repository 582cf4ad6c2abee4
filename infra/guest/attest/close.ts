import { hash } from "node:crypto";
import { retryUntil } from "../retry.ts";
import type { Settings } from "../settings.ts";
import { thisMachine } from "./hardware.ts";
import type { Tpm } from "./tpm.ts";

/** The broker requires this PCR to be zero. Only GRUB uses it otherwise. */
const CLOSING_PCR = 8;
const DRIVER_WAIT_SECONDS = 30;

export function usesTpm({ attest }: Settings): boolean {
  return attest === "tpm" || attest === "azure-snp";
}

/** After this, no quote from the TPM is accepted until the machine reboots. */
export function closeTpm(tpm: Tpm): Promise<void> {
  return tpm.extend(CLOSING_PCR, hash("sha256", "bootseal: attestation is closed", "buffer"));
}

/**
 * Does the work that may attest, and then closes the TPM, however that work ended. The tenant's code
 * may run next, even after a failure.
 */
export async function thenClose(settings: Settings, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } finally {
    if (usesTpm(settings)) {
      const { tpm } = thisMachine();
      await retryUntil(Math.min(settings.deadline, DRIVER_WAIT_SECONDS), () => closeTpm(tpm));
    }
  }
}
