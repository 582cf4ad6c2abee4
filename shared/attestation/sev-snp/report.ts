// ATTESTATION_REPORT, as AMD's SEV Secure Nested Paging Firmware ABI Specification defines it.
import { type Bytes, concat } from "../../bytes.ts";
import { Reader } from "../reader.ts";

export const REPORT_BYTES = 0x4a0;
const SIGNED_BYTES = 0x2a0;
const VERSIONS = [2, 3, 4, 5];
const ECDSA_P384_SHA384 = 1;
const SIGNERS = ["VCEK", "VLEK"] as const;

export interface Report {
  allowsDebug: boolean;
  allowsMigrationAgent: boolean;
  /** The privilege level that the report was asked for. 0 is the highest. */
  vmpl: number;
  signer: (typeof SIGNERS)[number];
  /** The 64 bytes that the guest chose. */
  reportData: Bytes;
  measurement: Bytes;
  /** The 32 bytes that the host chose when it launched the VM. */
  hostData: Bytes;
  /** The firmware versions that the signing key was derived from. */
  reportedTcb: Bytes;
  /** The firmware versions under which the VM was launched. */
  launchTcb: Bytes;
  chipId: Bytes;
  signed: Bytes;
  /** R and S, as WebCrypto takes them. */
  signature: Bytes;
}

export function parseReport(bytes: Bytes): Report {
  const reader = new Reader(bytes, "the SEV-SNP report", "little-endian");
  reader.at(REPORT_BYTES).end();
  const version = reader.at(0).u32();
  if (!VERSIONS.includes(version)) reader.fail(`has the unknown version ${version}`);
  if (reader.at(0x34).u32() !== ECDSA_P384_SHA384) reader.fail("is not signed with P-384");
  const policy = reader.at(0x08).u32();
  const signer = SIGNERS[(reader.at(0x48).u32() >> 2) & 7];
  return {
    allowsDebug: Boolean(policy & (1 << 19)),
    allowsMigrationAgent: Boolean(policy & (1 << 18)),
    vmpl: reader.at(0x30).u32(),
    signer: signer ?? reader.fail("is signed by neither a VCEK nor a VLEK"),
    reportData: reader.at(0x50).take(64),
    measurement: reader.at(0x90).take(48),
    hostData: reader.at(0xc0).take(32),
    reportedTcb: reader.at(0x180).take(8),
    chipId: reader.at(0x1a0).take(64),
    launchTcb: reader.at(0x1f0).take(8),
    signed: reader.at(0).take(SIGNED_BYTES),
    signature: readSignature(reader),
  };
}

/** R and S are little-endian, and each is padded from 48 bytes to 72. */
function readSignature(reader: Reader): Bytes {
  const [r, afterR, s, afterS] = [
    reader.at(SIGNED_BYTES).take(48),
    reader.take(24),
    reader.take(48),
    reader.take(reader.left),
  ];
  if (afterR.some(Boolean) || afterS.some(Boolean)) reader.fail("has a signature that is too long");
  return concat([r.toReversed(), s.toReversed()]);
}
