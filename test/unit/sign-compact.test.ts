import { randomBytes } from "node:crypto";
import { base64url, compactVerify, generateKeyPair } from "jose";
import { expect, test } from "vitest";
import { signCompact } from "../../shared/signing/sign-compact.ts";

const BLOCK = 48 * 1024;
const { privateKey, publicKey } = await generateKeyPair("ES256");

test("jose verifies payloads that end anywhere in a block, though signed at the same time", async () => {
  const sizes = [0, 1, 2, 3, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK + 2];
  const payloads = sizes.flatMap((a) => sizes.map((b) => [randomBytes(a), randomBytes(b)]));
  const signed = await Promise.all(
    payloads.map((pieces) => signCompact(privateKey, { alg: "ES256" }, pieces)),
  );
  for (const [index, jws] of signed.entries()) {
    const { payload } = await compactVerify(jws, publicKey);
    expect(Buffer.concat(payloads[index]).equals(payload)).toBe(true);
  }
});

test("jose verifies text and bytes on both sides of the length that needs a buffer", async () => {
  const header = { alg: "ES256" };
  const longest = ((BLOCK - `${base64url.encode(JSON.stringify(header))}.`.length) * 3) >> 2;
  const payloads = [-2, -1, 0, 1, 2].map((more) => ["é😀", randomBytes(longest + more - 7), "x"]);
  const signed = await Promise.all(payloads.map((it) => signCompact(privateKey, header, it)));
  expect(signed.map((it) => typeof it === "string")).toEqual([true, true, true, false, false]);
  for (const [index, jws] of signed.entries()) {
    const { payload } = await compactVerify(jws, publicKey);
    expect(Buffer.concat(payloads[index].map((it) => Buffer.from(it))).equals(payload)).toBe(true);
  }
});
