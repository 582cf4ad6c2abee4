import { looksRandom } from "./names.ts";

const SECRET_PATH =
  /(?:secret|token|password|passphrase|credentials?|keyfile|keytab|psk|(?:api|auth|private)[_-]?key|\.(?:key|p12|pfx)|\bid_(?:rsa|ecdsa|ed25519))(?:\.(?:txt|bin))?$/i;
// The keys that sign packages are public.
const PUBLIC_PATH = /pub|gpg|pgp|keyring|\/apt\/|\/rpm|repo/i;

/** Whether a file's name says that it is a secret, and its whole content could be one. */
export function isSecretFile(path: string, content: string): boolean {
  const name = path.slice(-256);
  if (!SECRET_PATH.test(name) || PUBLIC_PATH.test(name)) return false;
  // Decoding puts U+FFFD for bytes that are not text.
  return content.includes("\ufffd") || looksRandom(content.trim().slice(0, 256));
}

/** The file that a command's output goes to, given the text that follows one of its words. */
export function destinationOf(rest: string): string {
  return /^[^\n;&>]{0,96}?(?:>>?|\btee(?: -a)?) *["']?([\w./~$-]+)/.exec(rest)?.[1] ?? "";
}
