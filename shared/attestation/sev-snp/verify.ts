import { type Bytes, sha256Hex } from "../../bytes.ts";
import { sameBytes } from "../evidence.ts";
import { refuseAttestation } from "../issuer.ts";
import { isSignedBy } from "../signature.ts";
import { type ParsedCertificate, parseCertificate } from "./certificate.ts";
import { type Chain, verifyChain } from "./chain.ts";
import type { Report } from "./report.ts";
import { type Tcb, tcbFault } from "./tcb.ts";

const SIGNATURE = { name: "ECDSA", namedCurve: "P-384", hash: "SHA-384" };
const CHIP_ID = "1.3.6.1.4.1.3704.1.4";
const PROVIDER_ID = "1.3.6.1.4.1.3704.1.5";

export interface ReportTerms {
  /** The lowest TCB for each trusted root, by the SHA-256 of the root's certificate. */
  floors: Map<string, Tcb>;
  vmpl: number;
}

/** Checks that a processor under a pinned root signed the report, and hides the VM from its host. */
export async function verifyReport(
  report: Report,
  chain: Chain,
  { floors, vmpl }: ReportTerms,
  now: number,
): Promise<void> {
  const root = await sha256Hex(chain.ark);
  const floor = floors.get(root);
  if (!floor) {
    // A root that was cut short is malformed, and not merely unknown.
    parseCertificate(chain.ark, "the ARK");
    refuseAttestation(`its ARK ${root} is not one of the roots`);
  }
  const vek = await verifyChain(chain, now);
  if (!isCertificateFor(report, vek))
    refuseAttestation(`its certificate is not the ${report.signer} of its report's processor`);
  if (!(await isSignedBy(vek.publicKey, SIGNATURE, report)))
    refuseAttestation(`its report is not signed by its ${report.signer}`);
  // Either of these lets the host read the VM's memory.
  if (report.allowsDebug) refuseAttestation("its policy allows debugging");
  if (report.allowsMigrationAgent) refuseAttestation("its policy allows a migration agent");
  // Less privileged code in the VM can ask for a report too, and so can the host.
  if (report.vmpl !== vmpl) refuseAttestation(`its VMPL is ${report.vmpl}, not ${vmpl}`);
  const fault = tcbFault(report, vek, floor);
  if (fault) refuseAttestation(fault);
}

/** A VCEK belongs to one chip, and a VLEK to one cloud provider. */
function isCertificateFor({ signer, chipId }: Report, { extensions }: ParsedCertificate): boolean {
  if (signer === "VLEK") return extensions.has(PROVIDER_ID);
  const certified = extensions.get(CHIP_ID);
  if (!certified) return false;
  // A host may mask the id with zeros. Turin's id fills only the start of the field.
  return !chipId.some(Boolean) || sameBytes(certified, chipId.subarray(0, certified.length));
}

/** Whether the report's data is `expected`, followed by zeros. */
export function holdsData({ reportData }: Report, expected: Bytes): boolean {
  return (
    sameBytes(reportData.subarray(0, expected.length), expected) &&
    !reportData.subarray(expected.length).some(Boolean)
  );
}
