// Cases for `bootseal-guest verify`. Most are signed again after they are changed, since a broken
// signature would hide every check that comes after it.
import { sign } from "node:crypto";
import { readFile } from "node:fs/promises";
import * as fc from "fast-check";
import { exportJWK, generateKeyPair } from "jose";
import { toText } from "../../../shared/bytes.ts";
import { decryptWith } from "../../../shared/signing/encrypt.ts";
import { decodeBrokerKeys } from "../../../shared/signing/signer.ts";
import { mutationsOf } from "../../support/fuzz.ts";
import { ed25519Key } from "../../support/ssh-keys.ts";

const NONCE = "MDEyMzQ1Njc4OWFiY2RlZg";
const VALUES = [
  ...["null", "true", "0", "-0", "-1", "1.5", "2.0", "1e3", "1e999", "9007199254740992", "9e15"],
  ...['""', '"x"', '"\\u0000"', '"\\ud83d\\ude00"', '"\\ud800"', '"ES256"', '"none"', '["b64"]'],
  ...["[]", "[null]", "[[]]", "{}", '{"__proto__":"x"}', '{"toString":0}', '{"length":1}'],
  "[".repeat(500) + "]".repeat(500),
];
const NAMES = ["crit", "b64", "d", "kid", "alg", "exp", "nonce", "__proto__", "constructor", "0"];

export const encode = (text) => Buffer.from(text).toString("base64url");
const textsOf = (jws) => jws.split(".", 2).map((it) => Buffer.from(it, "base64url").toString());

function signed(key, input) {
  const options = { key, format: "jwk", dsaEncoding: "ieee-p1363" };
  return `${input}.${encode(sign("sha256", Buffer.from(input), options))}`;
}

/** Seeded copies of a JSON text, each with one value replaced, or one member added or removed. */
export async function jsonMutationsOf(text, count, names = NAMES) {
  const slotsIn = (value) =>
    typeof value === "object" && value
      ? Object.keys(value).flatMap((name) => [[value, name], ...slotsIn(value[name])])
      : [];
  const change = fc.tuple(
    fc.noBias(fc.nat(slotsIn(JSON.parse(text)).length - 1)),
    fc.constantFrom("replace", "replace", "remove", "add"),
    fc.noBias(fc.constantFrom(...VALUES)),
    fc.noBias(fc.constantFrom(...names)),
  );
  return (await fc.sample(change, { seed: 1, numRuns: count })).map(
    ([slot, action, value, added]) => {
      const root = JSON.parse(text);
      const [parent, name] = slotsIn(root)[slot];
      if (action === "remove") delete parent[name];
      else parent[action === "add" ? "<name>" : name] = "<value>";
      return JSON.stringify(root).replace("<name>", added).replace('"<value>"', value);
    },
  );
}

/** Returns a case for each kind of this broker's real replies, with any JWE already opened. */
export async function realCases(broker) {
  const record = { delivery: "token", userData: btoa("#!/bin/sh"), sshKeys: [ed25519Key()] };
  const { token: credential } = await broker.register("vm", record);
  const pair = await generateKeyPair("ECDH-ES", { extractable: true });
  const { d, ...recipient } = await exportJWK(pair.privateKey);
  const common = { trust: JSON.stringify(broker.keys.trust), now: Math.floor(Date.now() / 1000) };
  async function ask(path, more) {
    const body = JSON.stringify({ credential, nonce: NONCE, key: recipient, ...more });
    const jwe = await (await broker.request(path, { method: "POST", body })).text();
    const jws = toText(await decryptWith(pair.privateKey, jwe));
    return { ...common, jws, nonce: NONCE, credential, recipient };
  }
  return {
    privateKey: d,
    image: {
      ...common,
      jws: await broker.text("/image-data?os=debian"),
      selector: { os: "debian" },
    },
    instance: await ask("/instance-data", { delivery: "token" }),
    access: { ...(await ask("/instance-access", {})), access: true },
  };
}

/** Returns `count` or a few more cases, made from these replies and the broker's real keys. */
export async function mutatedCases(broker, originals, count) {
  const root = JSON.parse(await readFile(broker.keys.paths.root, "utf8"));
  const { key, keyset } = decodeBrokerKeys(broker.keys.secrets.BOOTSEAL_KEYS);

  const families = originals.flatMap((original) => {
    const [header, claims] = textsOf(original.jws);
    const [keysetHeader, keysetClaims] = textsOf(keyset);
    const reply = (...texts) => ({ jws: signed(key, texts.map(encode).join(".")) });
    const carrying = (jws) =>
      reply(
        header.replace(keyset, () => JSON.stringify(jws).slice(1, -1)),
        claims,
      );
    const vouchedBy = (...texts) => carrying(signed(root, texts.map(encode).join(".")));
    const dot = original.jws.lastIndexOf(".");
    const json = [
      [header, (it) => reply(it, claims)],
      [claims, (it) => reply(header, it)],
      [keysetHeader, (it) => vouchedBy(it, keysetClaims)],
      [keysetClaims, (it) => vouchedBy(keysetHeader, it)],
      [original.trust, (trust) => ({ trust })],
    ];
    const compact = [
      [original.jws, (jws) => ({ jws })],
      [original.jws.slice(dot), (it) => ({ jws: original.jws.slice(0, dot) + it })],
      [original.jws.slice(0, dot), (it) => ({ jws: signed(key, it) })],
      [keyset, carrying],
    ];
    return [
      ...json.map((it) => [original, jsonMutationsOf, ...it]),
      ...[...json, ...compact].map((it) => [original, mutationsOf, ...it]),
    ];
  });
  const cases = [];
  for (const [original, mutate, text, build] of families) {
    for (const changed of await mutate(text, Math.ceil(count / families.length)))
      cases.push({ ...original, ...build(changed) });
  }
  return cases;
}
