import { createPublicKey, sign, X509Certificate } from "node:crypto";
import { isIPv4 } from "node:net";

const hex = (text) => Buffer.from(text, "hex");
export function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size =
    length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.of(tag, ...size), body]);
}
export const sequence = (...parts) => der(0x30, ...parts);
export const oid = (text) => der(0x06, hex(text));

const WITH_SHA256 = {
  ec: sequence(oid("2a8648ce3d040302")),
  rsa: sequence(oid("2a864886f70d01010b"), der(0x05)),
};
const [COMMON_NAME, ALTERNATIVE_NAME] = [oid("550403"), oid("551d11")];

/**
 * A self-signed certificate for an IPv4 address or a name. Node cannot make one, and `npm test`
 * must run without openssl.
 */
export function selfSigned(privateKey, address = "127.0.0.1") {
  const algorithm = WITH_SHA256[privateKey.asymmetricKeyType];
  const name = sequence(der(0x31, sequence(COMMON_NAME, der(0x0c, "test"))));
  const validity = sequence(der(0x17, "000101000000Z"), der(0x18, "99991231235959Z"));
  const publicKey = createPublicKey(privateKey).export({ format: "der", type: "spki" });
  const holder = isIPv4(address) ? der(0x87, address.split(".").map(Number)) : der(0x82, address);
  const extensions = der(0xa3, sequence(sequence(ALTERNATIVE_NAME, der(0x04, sequence(holder)))));
  const [version3, serial] = [der(0xa0, der(0x02, [2])), der(0x02, [1])];
  const body = sequence(version3, serial, algorithm, name, validity, name, publicKey, extensions);
  return new X509Certificate(
    sequence(body, algorithm, der(0x03, [0], sign("sha256", body, privateKey))),
  );
}
