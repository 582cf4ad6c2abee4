import type { Bytes } from "../../../shared/bytes.ts";
import { azureSnpEvidence } from "./azure-snp.ts";
import type { Evidence } from "./boot-evidence.ts";
import type { Hardware } from "./hardware.ts";
import { sevSnpEvidence } from "./sev-snp.ts";
import { TpmAttester } from "./tpm-attester.ts";

/** Gathers evidence that the broker checks itself. */
export class EvidenceSource {
  private readonly preset: string;
  private readonly hardware: Hardware;
  private readonly attester: TpmAttester;

  constructor(preset: string, hardware: Hardware) {
    this.preset = preset;
    this.hardware = hardware;
    this.attester = new TpmAttester(hardware);
  }

  /** Returns the credential for one attempt. */
  async obtain(attestationNonce: string, signal: AbortSignal): Promise<string> {
    const evidence = await this.gather(Buffer.from(attestationNonce, "base64url"), signal);
    const fields: Record<string, string> = { preset: this.preset };
    for (const [name, bytes] of Object.entries(evidence)) fields[name] = bytes.toString("base64");
    return JSON.stringify(fields);
  }

  /** Only a reply for `tpm` has a seal, and it must have one. */
  async unseal(reply: Bytes): Promise<Bytes> {
    return this.preset === "tpm" ? await this.attester.unseal(reply) : reply;
  }

  private gather(nonce: Buffer, signal: AbortSignal): Promise<Evidence> {
    if (this.preset === "tpm") return this.attester.gather(nonce);
    if (this.preset === "sev-snp") return sevSnpEvidence(this.hardware, nonce);
    return azureSnpEvidence(this.hardware, nonce, signal);
  }
}
