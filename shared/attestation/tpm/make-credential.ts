// TPM2_MakeCredential, as "Credential Protection" in part 1 of the TPM 2.0 Library specification
// defines it. It needs no TPM, and no secret of the broker's.
import { base64url } from "jose";
import { type Bytes, concat, toBytes } from "../../bytes.ts";
import type { Hash, PublicArea, WebKey } from "./public-area.ts";

const IDENTITY = toBytes("IDENTITY\0");
const AES_BLOCK = 16;

/** A random seed, and the form of it from which only the EK's private half can recover it. */
interface Seed {
  seed: Bytes;
  encrypted: Bytes;
}

/**
 * Wraps `secret` so that only the TPM with this EK can unwrap it, and only while it also holds the
 * key named `akName`. The result is a TPM2B_ID_OBJECT and then a TPM2B_ENCRYPTED_SECRET, which are
 * the two parameters of TPM2_ActivateCredential.
 */
export async function makeCredential(
  ek: PublicArea,
  ekKey: WebKey,
  akName: Bytes,
  secret: Bytes,
): Promise<Bytes> {
  const hash = ek.nameHash;
  const { seed, encrypted } = await (ek.key.kty === "RSA" ? rsaSeed : eccSeed)(ek, ekKey);
  const aesKey = await kdfA(hash, seed, "STORAGE", akName, ek.aesBits);
  const hmacKey = await kdfA(hash, seed, "INTEGRITY", new Uint8Array(), hash.bytes * 8);
  const identity = await encryptCfb(aesKey, sized(secret));
  const integrity = await hmac(hash, hmacKey, concat([identity, akName]));
  return concat([sized(concat([sized(integrity), identity])), sized(encrypted)]);
}

async function rsaSeed({ nameHash }: PublicArea, key: WebKey): Promise<Seed> {
  const seed = crypto.getRandomValues(new Uint8Array(nameHash.bytes));
  const encrypted = await crypto.subtle.encrypt({ name: "RSA-OAEP", label: IDENTITY }, key, seed);
  return { seed, encrypted: new Uint8Array(encrypted) };
}

async function eccSeed({ nameHash, key: point }: PublicArea, key: WebKey): Promise<Seed> {
  const ekX = base64url.decode(`${point.x}`);
  const curve = { name: "ECDH", namedCurve: `${point.crv}` };
  const own = await crypto.subtle.generateKey(curve, false, ["deriveBits"]);
  const agreement = { name: "ECDH", public: key };
  const shared = await crypto.subtle.deriveBits(agreement, own.privateKey, ekX.length * 8);
  const raw = new Uint8Array(await crypto.subtle.exportKey("raw", own.publicKey));
  const [x, y] = [raw.subarray(1, 1 + ekX.length), raw.subarray(1 + ekX.length)];
  // This is KDFe, which needs one round because the seed is as long as the hash.
  const input = concat([u32(1), new Uint8Array(shared), IDENTITY, x, ekX]);
  const seed = new Uint8Array(await crypto.subtle.digest(nameHash.name, input));
  return { seed, encrypted: concat([sized(x), sized(y)]) };
}

/** KDFa needs one round here, because no key is longer than the hash. */
async function kdfA(
  hash: Hash,
  seed: Bytes,
  label: string,
  context: Bytes,
  bits: number,
): Promise<Bytes> {
  const input = concat([u32(1), toBytes(`${label}\0`), context, u32(bits)]);
  return (await hmac(hash, seed, input)).subarray(0, bits / 8);
}

async function hmac(hash: Hash, secret: Bytes, data: Bytes): Promise<Bytes> {
  const algorithm = { name: "HMAC", hash: hash.name };
  const key = await crypto.subtle.importKey("raw", secret, algorithm, false, ["sign"]);
  return new Uint8Array(await crypto.subtle.sign("HMAC", key, data));
}

/**
 * WebCrypto has no CFB mode. One block of it is one block of CTR mode whose counter is the previous
 * block of ciphertext, or zeros at the start.
 */
async function encryptCfb(secret: Bytes, plain: Bytes): Promise<Bytes> {
  const key = await crypto.subtle.importKey("raw", secret, "AES-CTR", false, ["encrypt"]);
  const blocks: Bytes[] = [];
  for (let start = 0; start < plain.length; start += AES_BLOCK) {
    const counter = blocks.at(-1) ?? new Uint8Array(AES_BLOCK);
    const block = plain.subarray(start, start + AES_BLOCK);
    const mode = { name: "AES-CTR", counter, length: 128 };
    blocks.push(new Uint8Array(await crypto.subtle.encrypt(mode, key, block)));
  }
  return concat(blocks);
}

function sized(bytes: Bytes): Bytes {
  return concat([u32(bytes.length).subarray(2), bytes]);
}

function u32(value: number): Bytes {
  return Uint8Array.of(value >> 24, value >> 16, value >> 8, value);
}
