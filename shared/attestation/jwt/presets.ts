import { type MeasurementForm, SHA_384 } from "../measurement.ts";
import type { IssuerFields } from "./fields.ts";

/** The fields of an issuer, and what else is known about its service. */
export interface Preset extends IssuerFields {
  /**
   * The claims that the service copies from the guest's request, other than those beside the nonce.
   */
  guestWritten?: string[];
  measurementForms?: Record<string, MeasurementForm>;
}

const ISOLATION = "/x-ms-isolation-tee";
const EVIDENCE = "/submods/cpu0/ear.veraison.annotated-evidence";
const ANY_EVIDENCE = EVIDENCE.replace("cpu0", "*");

// A PCR is a register in which a TPM records the boot. Microsoft's Linux client reports only PCRs 0
// to 7.
const PCRS = Array.from({ length: 8 }, (_, index) => `pcr${index}`);
const TDX_REGISTERS = ["mr_td", "rtmr_0", "rtmr_1", "rtmr_2", "rtmr_3"];

function byName<T>(names: string[], valueFor: (name: string) => T): Record<string, T> {
  return Object.fromEntries(names.map((name) => [name, valueFor(name)]));
}

/** Microsoft Azure Attestation (MAA), for confidential VMs on Azure. */
const maa: Preset = {
  algorithms: ["RS256"],
  id: { claim: "/x-ms-azurevm-vmid", lowercase: true },
  nonce: { claim: "/x-ms-runtime/client-payload/nonce", encoding: "base64" },
  rules: [
    { claim: "/x-ms-attestation-type", equals: "azurevm" },
    { claim: `${ISOLATION}/x-ms-attestation-type`, oneOf: ["sevsnpvm", "tdxvm"] },
    { claim: `${ISOLATION}/x-ms-compliance-status`, equals: "azure-compliant-cvm" },
    {
      claim: [`${ISOLATION}/x-ms-sevsnpvm-is-debuggable`, `${ISOLATION}/tdx_td_attributes_debug`],
      equals: false,
    },
    { claim: "/secureboot", equals: true },
  ],
  guestWritten: [
    "/x-ms-runtime",
    `${ISOLATION}/x-ms-runtime/user-data`,
    ...["type", "distro", "build", "version-major", "version-minor"].map(
      (it) => `/x-ms-azurevm-os${it}`,
    ),
  ],
  measurementClaims: byName(PCRS, (name) => `/x-ms-azurevm-attested-pcr-values/${name}`),
  measurementForms: byName(PCRS, () => ({
    pattern: /^[A-Za-z\d+/]{43}=$/,
    description: "a SHA-256 digest, in hex or base64",
  })),
  // The launch measurement covers only Microsoft's firmware. PCR 4 covers the programs that the
  // firmware starts.
  mustPin: [["pcr4"]],
};

/** Google Cloud's Confidential Space. */
const confidentialSpace: Preset = {
  iss: "https://confidentialcomputing.googleapis.com",
  jwksUrl:
    "https://www.googleapis.com/service_accounts/v1/metadata/jwk/signer@confidentialspace-sign.iam.gserviceaccount.com",
  algorithms: ["RS256"],
  // `sub` is not the id, because it holds a name that the VM's owner chooses, and Google vouches
  // for every customer's VMs.
  id: { claim: ["/submods/gce/project_number", "/submods/gce/zone", "/submods/gce/instance_id"] },
  nonce: { claim: "/eat_nonce" },
  rules: [
    { claim: "/swname", equals: "CONFIDENTIAL_SPACE" },
    { claim: "/hwmodel", oneOf: ["GCP_AMD_SEV", "GCP_AMD_SEV_ES", "GCP_INTEL_TDX"] },
    { claim: "/dbgstat", equals: "disabled-since-boot" },
    { claim: "/secboot", equals: true },
    { claim: "/submods/confidential_space/support_attributes", contains: "STABLE" },
    // An overridden command could make the pinned image run anything.
    { claim: "/submods/container/cmd_override", empty: true },
  ],
  guestWritten: ["/aud"],
  measurementClaims: { image_digest: "/submods/container/image_digest" },
  measurementForms: {
    image_digest: {
      pattern: /^sha256:[\da-f]{64}$/,
      description: '"sha256:" and 64 hex digits in lower case',
    },
  },
  mustPin: [["image_digest"]],
};

/** Trustee, the attestation service of the Confidential Containers project. */
const trustee: Preset = {
  iss: "CoCo-Attestation-Service",
  algorithms: ["ES256"],
  // The id is the digest of the init data, which whoever starts the VM writes. A name inside that
  // data could be copied into another VM's, but the digest cannot.
  id: { claim: `${EVIDENCE}/init_data`, lowercase: true },
  nonce: { claim: `${EVIDENCE}/runtime_data_claims/nonce` },
  rules: [
    // Trustee signs a token even when the appraisal fails.
    { claim: "/submods/cpu0/ear.status", equals: "affirming" },
    // This also shuts out the sample attester, which needs no hardware.
    {
      claim: [`${EVIDENCE}/snp/policy_debug_allowed`, `${EVIDENCE}/tdx/td_attributes/debug`],
      equals: false,
    },
  ],
  guestWritten: ["runtime_data_claims", "report_data", "tdx/quote/body/report_data"].map(
    (it) => `${ANY_EVIDENCE}/${it}`,
  ),
  measurementClaims: {
    measurement: `${EVIDENCE}/snp/measurement`,
    ...byName(TDX_REGISTERS, (name) => `${EVIDENCE}/tdx/quote/body/${name}`),
  },
  measurementForms: {
    measurement: { ...SHA_384, hardware: "SEV-SNP" },
    ...byName(TDX_REGISTERS, () => ({ ...SHA_384, hardware: "TDX" })),
  },
  // SEV-SNP has one launch measurement. TDX needs three: the firmware, the kernel that it loads,
  // and that kernel's command line and initramfs.
  mustPin: [["measurement"], ["mr_td", "rtmr_1", "rtmr_2"]],
};

export const PRESETS = { maa, "confidential-space": confidentialSpace, trustee };
