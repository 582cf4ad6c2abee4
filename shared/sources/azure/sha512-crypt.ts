import { type Bytes, concat, digest, toBytes } from "../../bytes.ts";

const ALPHABET = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const ROUNDS = 5000;
const NOTHING = new Uint8Array();

/**
 * Computes the $6$ password hash, which every Linux image accepts. It is specified in Ulrich
 * Drepper's "Unix crypt using SHA-256 and SHA-512".
 */
export async function sha512Crypt(
  password: Bytes,
  saltText: string = randomSalt(),
): Promise<string> {
  const salt = toBytes(saltText);
  const alternate = await hash(password, salt, password);
  const lengthBits = [...password.length.toString(2)]
    .reverse()
    .map((bit) => (bit === "1" ? alternate : password));
  let result = await hash(password, salt, stretch(alternate, password.length), ...lengthBits);

  const p = stretch(await hash(...Array(password.length).fill(password)), password.length);
  const s = stretch(await hash(...Array(16 + (result[0] as number)).fill(salt)), salt.length);
  for (let round = 0; round < ROUNDS; round++) {
    const [first, last] = round % 2 ? [p, result] : [result, p];
    result = await hash(first, round % 3 ? s : NOTHING, round % 7 ? p : NOTHING, last);
  }
  return `$6$${saltText}$${encode(result)}`;
}

function randomSalt(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => ALPHABET[byte % 64]).join(
    "",
  );
}

function hash(...parts: Bytes[]): Promise<Bytes> {
  return digest("SHA-512", concat(parts));
}

function stretch(bytes: Bytes, length: number): Bytes {
  return new Uint8Array(length).map((_, index) => bytes[index % bytes.length] as number);
}

/**
 * Encodes the digest in crypt's own base64. Each group takes three bytes that lie 21 apart, in an
 * order that rotates from group to group, and is written with its lowest bits first.
 */
function encode(bytes: Bytes): string {
  const digits = (value: number, count: number): string =>
    Array.from({ length: count }, (_, index) => ALPHABET[(value >> (6 * index)) & 63]).join("");
  const groups = Array.from({ length: 21 }, (_, group) =>
    [0, 1, 2].reduce(
      (value, place) => (value << 8) | (bytes[group + 21 * ((group + place) % 3)] as number),
      0,
    ),
  );
  return groups.map((value) => digits(value, 4)).join("") + digits(bytes[63] as number, 2);
}
