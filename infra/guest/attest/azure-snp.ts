import { hash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { BootsealError, failed } from "../../../shared/errors.ts";
import { limits } from "../../../shared/limits.ts";
import { send } from "../http.ts";
import { bootEvidence, type Evidence } from "./boot-evidence.ts";
import type { Hardware } from "./hardware.ts";

/** Azure's firmware puts its report, and the key that the report names, at these places in the vTPM. */
const HCL_REPORT_INDEX = 0x01400001;
const AK_HANDLE = 0x81000003;
/** The firmware copies this index into the claims of its next report. */
const USER_DATA_INDEX = 0x01400002;
const USER_DATA_BYTES = 64;
const MOST_READS = 6;
/** The processor's own report lies between these offsets of the firmware's. */
const REPORT_START = 32;
const REPORT_END = 1216;

export async function azureSnpEvidence(
  hardware: Hardware,
  nonce: Buffer,
  signal: AbortSignal,
): Promise<Evidence> {
  const hclReport = await freshReport(hardware, nonce);
  const [vek, ask, ark] = await fetchChain(hardware.imds, signal);
  if (!vek || !ask || !ark)
    throw failed("Azure's metadata service gave less than AMD's whole chain");
  // The report holds the nonce. By signing the report's digest, the quote names this launch too.
  const reportDigest = hash("sha256", hclReport.subarray(REPORT_START, REPORT_END), "buffer");
  const evidence = await bootEvidence(hardware, AK_HANDLE, reportDigest);
  evidence.hclReport = hclReport;
  evidence.vek = vek;
  evidence.ask = ask;
  evidence.ark = ark;
  return evidence;
}

async function freshReport({ tpm }: Hardware, nonce: Buffer): Promise<Buffer> {
  await tpm.writeIndex(
    USER_DATA_INDEX,
    Buffer.concat([nonce, Buffer.alloc(USER_DATA_BYTES - nonce.length)]),
  );
  // The firmware may take a few seconds to make a new report.
  for (let reads = 0; reads < MOST_READS; reads++) {
    if (reads > 0) await setTimeout(1000);
    const report = await tpm.readIndex(HCL_REPORT_INDEX);
    if (report.toString("latin1").toLowerCase().includes(nonce.toString("hex"))) return report;
  }
  throw new BootsealError("unreachable", "Azure's firmware has not put the nonce in its report");
}

/** The host answers this, and need not be trusted, since the broker checks the chain. */
async function fetchChain(imds: string, signal: AbortSignal): Promise<Buffer[]> {
  const { status, body } = await send(new URL(`${imds}/metadata/THIM/amd/certification`), {
    headers: { metadata: "true" },
    maxBytes: limits.azureDocumentBytes,
    signal,
  });
  if (status !== 200)
    throw new BootsealError(
      "unreachable",
      `Azure's metadata service answered ${status} for AMD's chain`,
    );
  return certificatesIn(Buffer.from(body).toString());
}

/** Returns the certificates in the metadata service's answer, from the VCEK to the root. */
export function certificatesIn(json: string): Buffer[] {
  try {
    const { vcekCert, certificateChain } = JSON.parse(json) as {
      vcekCert: string;
      certificateChain: string;
    };
    return `${vcekCert}${certificateChain}`
      .split("-----BEGIN CERTIFICATE-----")
      .slice(1)
      .map((pem) => Buffer.from(pem.slice(0, pem.indexOf("-")), "base64"));
  } catch {
    throw failed("Azure's metadata service did not give AMD's chain in its usual JSON");
  }
}
