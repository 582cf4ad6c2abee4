// AMD's chain always has three certificates: a root (ARK), a signing key (ASK or ASVK), and the key
// that signs reports (VCEK or VLEK). So no path is built, and each link is checked in its place.
import { LRUCache } from "lru-cache";
import { type Bytes, sha256Hex } from "../../bytes.ts";
import { refuseAttestation } from "../issuer.ts";
import { isSignedBy } from "../signature.ts";
import { type ParsedCertificate, parseCertificate } from "./certificate.ts";

// The algorithm is AMD's only one, and is never taken from a certificate.
const SIGNATURE = { name: "RSA-PSS", hash: "SHA-384", saltLength: 48 };

export interface Chain {
  vek: Bytes;
  ask: Bytes;
  ark: Bytes;
}

/**
 * The root and signing certificates whose link has been checked, by their digests. A whole fleet
 * shares a few of these, and parsing them is half the cost of a request.
 */
const authorities = new LRUCache<string, [ParsedCertificate, ParsedCertificate]>({ max: 16 });

/** Returns the certificate of the key that signs reports. The caller must have pinned `ark`. */
export async function verifyChain(chain: Chain, now: number): Promise<ParsedCertificate> {
  const vek = parseCertificate(chain.vek, "the VCEK or VLEK");
  const [ark, ask] = await authoritiesOf(chain);
  if (!(await isIssuedBy(ask, vek))) refuseAttestation("its ASK did not issue its VCEK or VLEK");
  for (const [name, it] of Object.entries({ ARK: ark, ASK: ask, "VCEK or VLEK": vek })) {
    if (!(it.notBefore <= now && now <= it.notAfter))
      refuseAttestation(`the certificate of its ${name} has expired, or is not valid yet`);
  }
  return vek;
}

async function authoritiesOf(chain: Chain): Promise<[ParsedCertificate, ParsedCertificate]> {
  const key = (await sha256Hex(chain.ark)) + (await sha256Hex(chain.ask));
  const known = authorities.get(key);
  if (known) return known;
  const ark = parseCertificate(chain.ark, "the ARK");
  const ask = parseCertificate(chain.ask, "the ASK");
  if (!(await isIssuedBy(ark, ask))) refuseAttestation("its ARK did not issue its ASK");
  authorities.set(key, [ark, ask]);
  return [ark, ask];
}

async function isIssuedBy(issuer: ParsedCertificate, subject: ParsedCertificate): Promise<boolean> {
  return issuer.isAuthority && (await isSignedBy(issuer.publicKey, SIGNATURE, subject));
}
