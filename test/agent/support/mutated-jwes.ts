// Cases for `bootseal-guest verify` that have a JWE. Most are encrypted again after they are changed,
// as anyone on the network can do, since a broken tag would hide every other check.
import { createCipheriv, createECDH, generateKeyPairSync, hash } from "node:crypto";
import { deflateRawSync } from "node:zlib";
import { mutationsOf } from "../../support/fuzz.ts";
import { encode, jsonMutationsOf } from "./mutated-cases.ts";

const PRIVATE_MEMBERS = ["d", "k", "p", "q", "dp", "dq", "qi", "oth", "priv"];
const NAMES = [
  ...[
    "alg",
    "enc",
    "zip",
    "crit",
    "b64",
    "apu",
    "apv",
    "kid",
    "use",
    "ext",
    "key_ops",
    "__proto__",
  ],
  ...PRIVATE_MEMBERS,
];
/** The agent decodes a ciphertext in pieces of this length. */
const PIECE = 32 * 1024;
const PRIME = 2n ** 256n - 2n ** 224n + 2n ** 192n + 2n ** 96n - 1n;

const decode = (text) => Buffer.from(text, "base64url");
const toNumber = (text) => BigInt(`0x${decode(text).toString("hex")}`);
const toField = (number) => Buffer.from(number.toString(16).padStart(64, "0"), "hex");
const uint32 = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
const sized = (bytes) => Buffer.concat([uint32(bytes.length), bytes]);

/** Returns an honest sender's header, and a way to encrypt under any header, which jose lacks. */
function senderTo(original) {
  const own = createECDH("prime256v1");
  own.setPrivateKey(hash("sha256", "sender", "buffer"));
  const [x, y] = [1, 33].map((at) => encode(own.getPublicKey().subarray(at, at + 32)));
  const { recipient } = original;
  const point = Buffer.concat([Buffer.of(4), decode(recipient.x), decode(recipient.y)]);
  const shared = own.computeSecret(point);
  const header = {
    alg: "ECDH-ES",
    enc: "A256GCM",
    cty: "JWT",
    epk: { kty: "EC", crv: "P-256", x, y },
  };

  function seal(
    text,
    { plain = original.jws, ivBytes = 12, secret = shared, encoded = encode(text) } = {},
  ) {
    const context = [Buffer.from("A256GCM"), partyIn(text, "apu"), partyIn(text, "apv")].map(sized);
    const key = hash(
      "sha256",
      Buffer.concat([uint32(1), secret, ...context, uint32(256)]),
      "buffer",
    );
    const iv = Buffer.alloc(ivBytes, 0xfb);
    const cipher = createCipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from(encoded));
    const content = Buffer.concat([cipher.update(plain), cipher.final()]);
    return [encoded, "", ...[iv, content, cipher.getAuthTag()].map(encode)].join(".");
  }
  return { header, seal };
}

function partyIn(header, name) {
  try {
    return decode(JSON.parse(header)[name]);
  } catch {
    return Buffer.alloc(0);
  }
}

const withPart = (jwe, index, change) => {
  const parts = jwe.split(".");
  return parts.with(index, change(parts[index])).join(".");
};

/** Returns `count` seeded cases, or a few more. */
export async function mutatedJwes(original, count) {
  const { header, seal } = senderTo(original);
  const plain = JSON.stringify(header);
  const named = JSON.stringify({ ...header, apu: encode("broker"), apv: encode("guest") });
  const jwe = seal(plain);
  const asJson = (text, times) => jsonMutationsOf(text, times, NAMES);
  const families = [
    ...[plain, named].flatMap((text) => [asJson, mutationsOf].map((it) => [it, text, seal])),
    [mutationsOf, encode(plain), (encoded) => seal(plain, { encoded })],
    [mutationsOf, original.jws, (it) => seal(plain, { plain: it })],
    [mutationsOf, jwe, (it) => it],
    ...[1, 2, 4].map((index) => [
      mutationsOf,
      jwe.split(".")[index],
      (part) => withPart(jwe, index, () => part),
    ]),
  ];
  const cases = [];
  for (const [mutate, text, build] of families) {
    for (const changed of await mutate(text, Math.ceil(count / families.length)))
      cases.push({ ...original, jws: build(changed).toWellFormed() });
  }
  return cases;
}

/**
 * Returns the secret that a recipient would get from a point if it did not check that the point is
 * on the curve. Adding points does not involve the curve's constant, so any point will do.
 */
function uncheckedSecret(privateKey, point) {
  const mod = (value) => ((value % PRIME) + PRIME) % PRIME;
  const power = (base, by) =>
    by === 0n ? 1n : mod(power(mod(base * base), by / 2n) * (by % 2n ? base : 1n));
  const add = ([x1, y1], [x2, y2]) => {
    const [rise, run] = x1 === x2 ? [3n * x1 * x1 - 3n, 2n * y1] : [y2 - y1, x2 - x1];
    const slope = mod(rise * power(run, PRIME - 2n));
    const x = mod(slope * slope - x1 - x2);
    return [x, mod(slope * (x1 - x) - y1)];
  };
  let sum = point;
  for (const bit of toNumber(privateKey).toString(2).slice(1))
    sum = bit === "1" ? add(add(sum, sum), point) : add(sum, sum);
  return toField(sum[0]);
}

/** Returns the cases that chance would not find, by name. Each holds a reply that is good. */
export function craftedJwes(original) {
  const { header, seal } = senderTo(original);
  const having = (more, options?) => seal(JSON.stringify({ ...header, ...more }), options);
  const keyHaving = (more, options?) => having({ epk: { ...header.epk, ...more } }, options);
  const keyOn = (type, namedCurve?) =>
    having({ epk: generateKeyPairSync(type, { namedCurve }).publicKey.export({ format: "jwk" }) });
  const [x, y] = [header.epk.x, header.epk.y].map(toNumber);
  const withY = (it) =>
    keyHaving(
      { y: encode(toField(it)) },
      { secret: uncheckedSecret(original.privateKey, [x, it]) },
    );
  const both = Buffer.concat([x, y].map(toField));
  const jwe = having({});
  const padded = (text) => text.padEnd(4 * Math.ceil(text.length / 4), "=");
  const tagOf = (size) => withPart(jwe, 4, (it) => encode(Buffer.concat([decode(it)], size)));
  // White space after a signature is skipped, so this reply is still good, and has two pieces.
  const long = having({}, { plain: original.jws.padEnd(PIECE) });
  const inLong = (at, text) => withPart(long, 3, (it) => it.slice(0, at) + text + it.slice(at));
  const splitAt = (size) => (it) =>
    padded(encode(decode(it).subarray(0, size))) + encode(decode(it).subarray(size));
  const each = (items, make) => Object.fromEntries(items.map(make));

  const accepted = {
    "no change": jwe,
    "the key's opposite": withY(PRIME - y),
    "two pieces": long,
    apu: having({ apu: encode("broker") }),
    apv: having({ apv: encode("guest") }),
    "an empty apu": having({ apu: "" }),
    "apu and apv": having({ apu: encode("broker"), apv: padded(encode("guest")) }),
    "a key with no uses": keyHaving({ key_ops: [], use: "sig", alg: "none", kid: 1 }),
    "a final line break": `${jwe}\r\n`,
    ...each([3, 4], (index) => [`padding on part ${index}`, withPart(jwe, index, padded)]),
    ...each([1, PIECE - 1, PIECE, PIECE + 1], (at) => [`a space at ${at}`, inLong(at, " ")]),
    "short lines": withPart(long, 3, (it) => it.replace(/.{75}/g, "$&\r\n")),
  };
  const refused = {
    ...each(["dir", "none", "ECDH-ES+A256KW", undefined], (alg) => [`alg ${alg}`, having({ alg })]),
    ...each(["A128GCM", "A256CBC-HS512", undefined], (enc) => [`enc ${enc}`, having({ enc })]),
    "zip, and compressed": having({ zip: "DEF" }, { plain: deflateRawSync(original.jws) }),
    "zip, and not compressed": having({ zip: "DEF" }),
    crit: having({ crit: ["cty"] }),
    "an empty crit": having({ crit: [] }),
    "apu and apv alike": having({ apu: "AA", apv: "AA==" }),
    "a point off the curve": withY(y + 1n),
    "the point zero": keyHaving(
      { x: encode(toField(0n)), y: encode(toField(0n)) },
      { secret: toField(0n) },
    ),
    "coordinates of 31 and 33 bytes": keyHaving({
      x: encode(both.subarray(0, 31)),
      y: encode(both.subarray(31)),
    }),
    "a coordinate with a leading zero": keyHaving({ x: encode(Buffer.of(0, ...toField(x))) }),
    "a padded coordinate": keyHaving({ x: padded(header.epk.x) }),
    "another curve's name": keyHaving({ crv: "secp256k1" }),
    ...each(["P-384", "P-521", "secp256k1"], (it) => [`a ${it} key`, keyOn("ec", it)]),
    "an X25519 key": keyOn("x25519"),
    "a key with a use": keyHaving({ key_ops: ["deriveBits"] }),
    ...each(PRIVATE_MEMBERS, (name) => [`a key with ${name}`, keyHaving({ [name]: "" })]),
    ...each([1, 8, 11, 13, 16], (ivBytes) => [`an IV of ${ivBytes}`, having({}, { ivBytes })]),
    "no IV": withPart(jwe, 2, () => ""),
    ...each([0, 4, 8, 12, 15, 17], (size) => [`a tag of ${size}`, tagOf(size)]),
    "an encrypted key": withPart(jwe, 1, () => "AAAA"),
    "a blank encrypted key": withPart(jwe, 1, () => " "),
    ...each([1, 2, 3, 4], (count) => [`${count} parts`, jwe.split(".", count).join(".")]),
    "6 parts": `${jwe}.`,
    "the other alphabet": withPart(jwe, 2, (it) => decode(it).toString("base64")),
    ...each([0, 2, 3, 4], (index) => [
      `a BOM on part ${index}`,
      withPart(jwe, index, (it) => `\ufeff${it}`),
    ]),
    "a BOM on the last piece": inLong(PIECE, "\ufeff"),
    "padding at the end of a piece": withPart(long, 3, splitAt((PIECE / 4) * 3 - 1)),
  };
  const asCases = (group) =>
    each(Object.entries(group), ([name, jws]) => [name, { ...original, jws }]);
  return { accepted: asCases(accepted), refused: asCases(refused) };
}
