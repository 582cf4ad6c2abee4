// The native agent's TLS library, Mbed TLS, reads fewer kinds of certificate than Node's does.
// test/agent/authorities.test.ts holds these rules to what the program really does.
import { X509Certificate } from "node:crypto";
import { AsnConvert } from "@peculiar/asn1-schema";
import * as x509 from "@peculiar/asn1-x509";
import { BootsealError, quoted } from "../../../shared/errors.ts";

const CURVES = /^(?:prime256v1|secp(?:384|521)r1|brainpoolP(?:256|384|512)r1)$/;
/** The OIDs of RSA, RSA-PSS and ECDSA, with a hash that is no newer than SHA-2. */
const SIGNATURES = /^1\.2\.840\.(?:113549\.1\.1\.(?:4|5|1[0-4])|10045\.4\.(?:1|3\.[1-4]))$/;
const NETSCAPE_TYPE = "2.16.840.1.113730.1.1";
const KNOWN_EXTENSIONS = [
  x509.id_ce_authorityKeyIdentifier,
  x509.id_ce_basicConstraints,
  x509.id_ce_extKeyUsage,
  x509.id_ce_keyUsage,
  x509.id_ce_subjectAltName,
  x509.id_ce_subjectKeyIdentifier,
  NETSCAPE_TYPE,
];

/** Returns why the native agent could not use one of these PEM certificates as Node does. */
export function whyNativeCannotTrust(certificates: string[]): string | undefined {
  for (const text of certificates) {
    const certificate = parse(text);
    const feature = unsupportedIn(certificate);
    if (feature)
      return `the native agent does not support the ${feature} of ${quoted(certificate.subject ?? "")} in --ca`;
  }
  return undefined;
}

function parse(text: string): X509Certificate {
  try {
    return new X509Certificate(text);
  } catch {
    throw new BootsealError("invalid-file", "--ca holds a damaged certificate");
  }
}

function unsupportedIn(certificate: X509Certificate): string | undefined {
  try {
    const fields = AsnConvert.parse(certificate.raw, x509.Certificate);
    return unsupportedKey(certificate) ?? unsupportedField(fields);
  } catch {
    // Node has read the certificate, so it is not damaged.
    return "encoding";
  }
}

function unsupportedKey({ publicKey }: X509Certificate): string | undefined {
  const kind = publicKey.asymmetricKeyDetails?.namedCurve ?? publicKey.asymmetricKeyType ?? "";
  return kind === "rsa" || CURVES.test(kind) ? undefined : `${kind} key`;
}

function unsupportedField({
  signatureAlgorithm,
  tbsCertificate,
}: x509.Certificate): string | undefined {
  const { algorithm } = signatureAlgorithm;
  if (!SIGNATURES.test(algorithm)) return `signature algorithm ${algorithm}`;
  for (const extension of tbsCertificate.extensions ?? []) {
    // If these are not critical, Mbed TLS ignores them, and so trusts the CA for every name.
    if (extension.extnID === x509.id_ce_nameConstraints) return "name constraints";
    if (extension.critical && !isKnown(extension)) return `critical extension ${extension.extnID}`;
  }
  return undefined;
}

function isKnown({ extnID, extnValue }: x509.Extension): boolean {
  if (extnID !== x509.id_ce_certificatePolicies) return KNOWN_EXTENSIONS.includes(extnID);
  return AsnConvert.parse(extnValue, x509.CertificatePolicies).every(
    ({ policyIdentifier }) => policyIdentifier === x509.id_ce_certificatePolicies_anyPolicy,
  );
}
