import { existsSync } from "node:fs";
import { readText } from "../files.ts";
import { certificatesIn, readCertificates, type Settings } from "./settings.ts";

/** Where Linux distributions keep the certificate authorities that they trust, as one PEM file. */
export const CA_STORES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** How to reach a broker over HTTPS. */
export interface Route {
  /**
   * The PEM certificates to trust. Without them, Node trusts its own list. Each stands alone, since
   * in one text a certificate that the TLS library cannot read would hide all that follow it.
   */
  ca: string[] | undefined;
  /** The URL of an HTTP proxy to tunnel through. */
  proxy: string | undefined;
}

export async function routeOf({ url, ca, proxy }: Settings): Promise<Route> {
  if (ca) return { ca: await readCertificates(ca), proxy };
  const store = url.startsWith("https:") ? CA_STORES.find((path) => existsSync(path)) : undefined;
  return { ca: store === undefined ? undefined : certificatesIn(await readText(store)), proxy };
}
