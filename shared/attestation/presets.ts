import type { IssuerFields } from "./issuer.ts";

const ISOLATION = "/x-ms-isolation-tee";
const EVIDENCE = "/submods/cpu0/ear.veraison.annotated-evidence";

const maa: IssuerFields = {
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
  measurementClaims: Object.fromEntries(
    Array.from({ length: 16 }, (_, index) => [
      `pcr${index}`,
      `/x-ms-azurevm-attested-pcr-values/pcr${index}`,
    ]),
  ),
  // The launch measurement covers only Microsoft's firmware, and any kernel can forge the PCRs from 8 up.
  mustPin: [["pcr4"]],
};

const confidentialSpace: IssuerFields = {
  iss: "https://confidentialcomputing.googleapis.com",
  jwksUrl:
    "https://www.googleapis.com/service_accounts/v1/metadata/jwk/signer@confidentialspace-sign.iam.gserviceaccount.com",
  algorithms: ["RS256"],
  // Google vouches for every customer's VMs, and each owner chooses the name in `sub`.
  id: { claim: ["/submods/gce/project_number", "/submods/gce/zone", "/submods/gce/instance_id"] },
  nonce: { claim: "/eat_nonce" },
  rules: [
    { claim: "/swname", equals: "CONFIDENTIAL_SPACE" },
    { claim: "/hwmodel", oneOf: ["GCP_AMD_SEV", "GCP_AMD_SEV_ES", "GCP_INTEL_TDX"] },
    { claim: "/dbgstat", equals: "disabled-since-boot" },
    { claim: "/secboot", equals: true },
    { claim: "/submods/confidential_space/support_attributes", contains: "STABLE" },
    // The pinned image could otherwise be made to run anything.
    { claim: "/submods/container/cmd_override", empty: true },
  ],
  measurementClaims: { image_digest: "/submods/container/image_digest" },
};

const trustee: IssuerFields = {
  iss: "CoCo-Attestation-Service",
  algorithms: ["ES256"],
  // Whoever starts the VM writes its init data. A name inside could be copied into other init data; the digest cannot.
  id: { claim: `${EVIDENCE}/init_data`, lowercase: true },
  nonce: { claim: `${EVIDENCE}/runtime_data_claims/nonce` },
  rules: [
    // Trustee signs a token even when the appraisal fails.
    { claim: "/submods/cpu0/ear.status", equals: "affirming" },
    // This also shuts out the sample attester, which needs no hardware.
    { claim: [`${EVIDENCE}/snp/policy_debug_allowed`, `${EVIDENCE}/tdx/td_attributes/debug`], equals: false },
  ],
  measurementClaims: {
    measurement: `${EVIDENCE}/snp/measurement`,
    ...Object.fromEntries(
      ["mr_td", "rtmr_0", "rtmr_1", "rtmr_2", "rtmr_3"].map((it) => [it, `${EVIDENCE}/tdx/quote/body/${it}`]),
    ),
  },
  // On TDX: the firmware, the kernel that it loads, and that kernel's command line and initramfs.
  mustPin: [["measurement"], ["mr_td", "rtmr_1", "rtmr_2"]],
};

export const PRESETS = { maa, "confidential-space": confidentialSpace, trustee };
