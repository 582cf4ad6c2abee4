import { AsnConvert } from "@peculiar/asn1-schema";
import {
  BasicConstraints,
  Certificate,
  id_ce_basicConstraints,
  id_ce_keyUsage,
  KeyUsage,
  KeyUsageFlags,
} from "@peculiar/asn1-x509";
import type { Bytes } from "../../bytes.ts";
import { malformed } from "../evidence.ts";

/** The parts of an X.509 certificate that AMD's chain depends on. */
export interface ParsedCertificate {
  signed: Bytes;
  signature: Bytes;
  /** A SubjectPublicKeyInfo. */
  publicKey: Bytes;
  notBefore: number;
  notAfter: number;
  /** Whether its key may sign certificates. */
  isAuthority: boolean;
  /** The content of each extension, by its OID. */
  extensions: Map<string, Bytes>;
}

export function parseCertificate(der: Bytes, what: string): ParsedCertificate {
  try {
    return read(AsnConvert.parse(der, Certificate));
  } catch {
    return malformed(what, "is not an X.509 certificate of AMD's form");
  }
}

function read(certificate: Certificate): ParsedCertificate {
  const { validity, subjectPublicKeyInfo, extensions: listed = [] } = certificate.tbsCertificate;
  const extensions = new Map<string, Bytes>();
  for (const { extnID, critical, extnValue } of listed) {
    const isUnderstood = extnID === id_ce_basicConstraints || extnID === id_ce_keyUsage;
    if (extensions.has(extnID) || (critical && !isUnderstood))
      throw new Error("RFC 5280 forbids a repeated extension, and an unknown critical one");
    extensions.set(extnID, new Uint8Array(extnValue.buffer));
  }
  const [constraints, usage] = [id_ce_basicConstraints, id_ce_keyUsage].map((id) =>
    extensions.get(id),
  );
  return {
    signed: new Uint8Array(certificate.tbsCertificateRaw as ArrayBuffer),
    signature: new Uint8Array(certificate.signatureValue),
    publicKey: new Uint8Array(AsnConvert.serialize(subjectPublicKeyInfo)),
    notBefore: validity.notBefore.getTime().getTime(),
    notAfter: validity.notAfter.getTime().getTime(),
    isAuthority: Boolean(
      constraints &&
        usage &&
        AsnConvert.parse(constraints, BasicConstraints).cA &&
        AsnConvert.parse(usage, KeyUsage).toNumber() & KeyUsageFlags.keyCertSign,
    ),
    extensions,
  };
}
