import { type Bytes, toText } from "../../../shared/bytes.ts";
import { BootsealError, messageOf } from "../../../shared/errors.ts";
import { splitCompact } from "../../../shared/signing/compact.ts";
import { decryptInPlace } from "../in-place.ts";
import { bootEvidence, type Evidence } from "./boot-evidence.ts";
import type { Hardware } from "./hardware.ts";
import { HIERARCHY, hex, type TpmKey } from "./tpm.ts";

/** The TCG's EK Credential Profile gives the RSA-2048 EK this handle, and this template. */
const EK_HANDLE = 0x81010001;
const EK_POLICY = "837197674484b3f81a90cc8d46a5d724fd52d76e06520b64f2a1da1b331469aa";
const EK_TEMPLATE = `0001 000b 000300b2 0020 ${EK_POLICY} 0006 0080 0043 0010 0800 00000000 0100 ${"00".repeat(256)}`;
/** This is a restricted P-256 key that signs with ECDSA and SHA-256, and that a lockout spares. */
const AK_TEMPLATE = "0023 000b 00050472 0000 0010 0018 000b 0003 0010 0000 0000";

/** The endorsement key (EK) names the TPM, and the attestation key (AK) signs its quotes. */
interface Keys {
  ek: TpmKey;
  ak: TpmKey;
}

/** Attests with a TPM alone, and opens the reply that the broker seals to it. */
export class TpmAttester {
  private readonly hardware: Hardware;
  private loaded: Keys | undefined = undefined;

  constructor(hardware: Hardware) {
    this.hardware = hardware;
  }

  async gather(nonce: Buffer): Promise<Evidence> {
    const { ek, ak } = await this.keys();
    const evidence = await bootEvidence(this.hardware, ak.handle, nonce);
    evidence.ek = ek.area;
    evidence.ak = ak.area;
    return evidence;
  }

  /** Overwrites the reply with the JWE that is inside it, and returns a view of that. */
  async unseal(reply: Bytes): Promise<Bytes> {
    const { ek, ak } = await this.keys();
    try {
      const parts = splitCompact(reply, 5) ?? [];
      const header = Buffer.from(toText(parts[0] ?? new Uint8Array(0)), "base64url");
      const { tpm } = JSON.parse(toText(header)) as { tpm: string };
      const wrapped = Buffer.from(tpm, "base64url");
      return decryptInPlace(
        parts,
        await this.hardware.tpm.activateCredential(ak.handle, ek.handle, wrapped),
      );
    } catch (error) {
      throw new BootsealError(
        "malformed-reply",
        `the reply is damaged, or is not sealed to this TPM: ${messageOf(error)}`,
      );
    }
  }

  private async keys(): Promise<Keys> {
    const known = this.loaded;
    if (known) return known;
    const { tpm } = this.hardware;
    // A physical TPM can take many seconds to derive its EK, so a stored one is preferred.
    const ek = await tpm
      .readPublic(EK_HANDLE)
      .catch(() => tpm.createPrimary(HIERARCHY.endorsement, hex(EK_TEMPLATE)));
    // The null hierarchy never has a password, and its keys last for one boot.
    const keys = { ek, ak: await tpm.createPrimary(HIERARCHY.null, hex(AK_TEMPLATE)) };
    this.loaded = keys;
    return keys;
  }
}
