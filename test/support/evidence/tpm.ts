// A stand-in for a TPM, so that `npm test` needs no other program. The guest tests use swtpm.
import {
  createDecipheriv,
  createHmac,
  generateKeyPairSync,
  privateDecrypt,
  sign,
} from "node:crypto";
import { compactDecrypt, decodeProtectedHeader } from "jose";
import { eventLogOf, extended, GOOD_BOOT, sha256 } from "./boot.ts";

export const AK_ATTRIBUTES = 0x50072;
const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");
const number = (value, bytes) => hex(value.toString(16).padStart(2 * bytes, "0"));
export const sized = (...parts) => {
  const bytes = Buffer.concat(parts);
  return Buffer.concat([number(bytes.length, 2), bytes]);
};
const partOf = (key, name) => sized(Buffer.from(key.export({ format: "jwk" })[name], "base64url"));

/** Makes an attestation key. Azure's is RSA. */
export function createAk(type = "ec", attributes = AK_ATTRIBUTES) {
  const options = { modulusLength: 2048, namedCurve: "P-256" };
  const { publicKey, privateKey } = generateKeyPairSync(type, options);

  function signatureOf(quote) {
    const value = sign("sha256", quote, { key: privateKey, dsaEncoding: "ieee-p1363" });
    return type === "rsa"
      ? Buffer.concat([hex("0014 000b"), sized(value)])
      : Buffer.concat([hex("0018 000b"), sized(value.subarray(0, 32)), sized(value.subarray(32))]);
  }

  /** Returns the fields of evidence that describe a boot. `edit` changes the quote before it is signed. */
  function quote(
    nonce,
    boot = GOOD_BOOT,
    { indexes = [...Array(16).keys()], edit = (it) => it } = {},
  ) {
    const pcrs = Buffer.concat(indexes.map((index) => extended(boot[index] ?? [])));
    const bitmap = number(
      indexes.reduce((bits, index) => bits | (1 << index), 0),
      3,
    ).reverse();
    const head = [hex("ff544347 8018"), sized(Buffer.alloc(34)), sized(nonce), Buffer.alloc(25)];
    const quote = edit(
      Buffer.concat([...head, hex("00000001 000b 03"), bitmap, sized(sha256(pcrs))]),
    );
    return { quote, signature: signatureOf(quote), pcrs, eventLog: eventLogOf(boot) };
  }

  const area =
    type === "rsa"
      ? [
          hex("0001 000b"),
          number(attributes, 4),
          hex("0000 0010 0014 000b 0800 00000000"),
          partOf(publicKey, "n"),
        ]
      : [
          hex("0023 000b"),
          number(attributes, 4),
          hex("0000 0010 0018 000b 0003 0010"),
          partOf(publicKey, "x"),
          partOf(publicKey, "y"),
        ];
  return { publicKey, area: sized(...area), quote };
}

export function createTpm() {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const ek = sized(
    hex("0001 000b 000300b2 0000 0006 0080 0043 0010 0800 00000000"),
    partOf(publicKey, "n"),
  );
  const ak = createAk();

  function openSeed(sealed) {
    const oaep = { key: privateKey, oaepHash: "sha256", oaepLabel: Buffer.from("IDENTITY\0") };
    try {
      return privateDecrypt(oaep, sealed);
    } catch (cause) {
      // OpenSSL's own message depends on which of the two random moduli is the larger.
      throw new Error("the credential is for another EK", { cause });
    }
  }

  /** TPM2_ActivateCredential, which knows only this TPM's own AK. */
  function activate(wrapped) {
    const end = 2 + wrapped.readUInt16BE();
    const [integrity, identity] = [wrapped.subarray(4, 36), wrapped.subarray(36, end)];
    const seed = openSeed(wrapped.subarray(end + 2));
    const name = Buffer.concat([hex("000b"), sha256(ak.area.subarray(2))]);
    const hmac = (key, ...parts) => createHmac("sha256", key).update(Buffer.concat(parts)).digest();
    const derive = (label, context, bits) =>
      hmac(seed, number(1, 4), Buffer.from(`${label}\0`), context, number(bits, 4)).subarray(
        0,
        bits / 8,
      );
    if (!hmac(derive("INTEGRITY", hex(""), 256), identity, name).equals(integrity))
      throw new Error("the credential is for another AK");
    const cipher = createDecipheriv("aes-128-cfb", derive("STORAGE", name, 128), Buffer.alloc(16));
    return cipher.update(identity).subarray(2);
  }

  return {
    id: sha256(publicKey.export({ format: "der", type: "spki" })).toString("hex"),
    publicKey,
    evidence: (...quoted) => ({ ek, ak: ak.area, ...ak.quote(...quoted) }),
    unseal: (jwe) => unseal(jwe, activate),
  };
}

export async function unseal(jwe, activate) {
  const secret = await activate(Buffer.from(decodeProtectedHeader(jwe).tpm, "base64url"));
  return Buffer.from((await compactDecrypt(jwe, secret)).plaintext).toString();
}
