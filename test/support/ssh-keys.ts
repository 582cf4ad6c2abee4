import { generateKeyPairSync } from "node:crypto";

/** Length-prefixed fields, as in an OpenSSH public key. */
export function wire(...fields) {
  const prefixed = fields
    .map((it) => Buffer.from(it))
    .flatMap((it) => [Buffer.from(Uint32Array.of(it.length).buffer).reverse(), it]);
  return Buffer.concat(prefixed).toString("base64");
}

export function ed25519Key(comment = "me@example.com") {
  const { x } = generateKeyPairSync("ed25519").publicKey.export({ format: "jwk" });
  return `ssh-ed25519 ${wire("ssh-ed25519", Buffer.from(x, "base64url"))} ${comment}`;
}

export const PASSWORD_HASH = `$6$saltsalt$${"Ab1./".repeat(17)}x`;
