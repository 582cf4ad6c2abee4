import { fromBase64, isBase64 } from "../base64.ts";

/** The layout of each key type after its name. Each check reads one length-prefixed field. */
type FieldCheck = (field: string) => boolean;

const anything: FieldCheck = () => true;
const number: FieldCheck = (field) => field.length > 0 && field.charCodeAt(0) < 0x80;
const ed25519: FieldCheck = (field) => field.length === 32;
// OpenSSH refuses a modulus under 1024 bits or over 16384.
const modulus: FieldCheck = (field) => number(field) && field.length > 128 && field.length <= 2049;
const curve = (bits: number): FieldCheck[] => [
  (field) => field === `nistp${bits}`,
  (field) => field[0] === "\x04" && field.length === 1 + 2 * Math.ceil(bits / 8),
];

const LAYOUTS = new Map<string, FieldCheck[]>([
  ["ssh-ed25519", [ed25519]],
  ["ssh-rsa", [number, modulus]],
  ["ecdsa-sha2-nistp256", curve(256)],
  ["ecdsa-sha2-nistp384", curve(384)],
  ["ecdsa-sha2-nistp521", curve(521)],
  ["sk-ssh-ed25519@openssh.com", [ed25519, anything]],
  ["sk-ecdsa-sha2-nistp256@openssh.com", [...curve(256), anything]],
]);
const CERTIFICATE = "-cert-v01@openssh.com";

export function isKeyType(type: string): boolean {
  return layoutOf(type) !== undefined;
}

/** Whether `base64` is one whole key of this type, with nothing after it. */
export function isWholeKey(type: string, base64: string): boolean {
  if (!isBase64(base64)) return false;
  const blob = String.fromCharCode(...fromBase64(base64));
  let offset = 0;
  const skip = (bytes: number): boolean => {
    offset += bytes;
    return offset <= blob.length;
  };
  const field = (check: FieldCheck): boolean => {
    const length = [0, 1, 2, 3].reduce(
      (sum, index) => sum * 256 + blob.charCodeAt(offset + index),
      0,
    );
    return skip(4 + length) && check(blob.slice(offset - length, offset));
  };
  const fields = (count: number): boolean => count === 0 || (field(anything) && fields(count - 1));
  const key = (): boolean => layoutOf(type)?.every(field) ?? false;
  if (!field((name) => name === type)) return false;
  // A certificate: nonce, key, serial and kind, id and principals, validity, options up to the
  // signature.
  const isWhole = type.endsWith(CERTIFICATE)
    ? fields(1) && key() && skip(12) && fields(2) && skip(16) && fields(5)
    : key();
  return isWhole && offset === blob.length;
}

function layoutOf(type: string): FieldCheck[] | undefined {
  if (!type.endsWith(CERTIFICATE)) return LAYOUTS.get(type);
  const plain = type.slice(0, -CERTIFICATE.length);
  return plain.includes("@")
    ? undefined
    : LAYOUTS.get(plain.startsWith("sk-") ? `${plain}@openssh.com` : plain);
}
