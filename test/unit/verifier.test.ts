import { expect, test } from "vitest";
import { createInPlaceRecipient, hasSignatureOf } from "../../infra/guest/in-place.ts";
import { toBytes, toText } from "../../shared/bytes.ts";
import { encryptTo } from "../../shared/signing/encrypt.ts";
import { parseTrust } from "../../shared/signing/keyset.ts";
import { verifyImageData, verifyInstanceData } from "../../shared/signing/verify.ts";
import fixture from "../fixtures/verifier-vectors.json";

const outcome = (jws, request = {}) =>
  (request.credential ? verifyInstanceData : verifyImageData)(jws, {
    ...fixture.request,
    ...request,
  }).then(
    () => "ok",
    (error) => error.code,
  );

test.each(fixture.vectors)("$name: $expect", async (vector) => {
  expect(await outcome(vector.jws, vector.request)).toBe(vector.expect);
  expect(await outcome(toBytes(vector.jws), { ...vector.request, screen: hasSignatureOf })).toBe(
    vector.expect,
  );
});

test("a screen cannot let a bad signature through", async () => {
  const { jws } = fixture.vectors.find(({ name }) => name === "a changed byte in the payload");
  expect(await outcome(jws, { screen: () => true })).toBe("bad-signature");
});

test.each([
  [{ alg: { toString: 0 } }, "wrong-algorithm"],
  [{ alg: "ES256", keyset: { toString: 0 } }, "malformed-reply"],
])("the header %j is refused by name", async (header, code) => {
  expect(await outcome(`${Buffer.from(JSON.stringify(header)).toString("base64url")}.e30.AA`)).toBe(
    code,
  );
});

test.each([0, 1, 2, 24_575, 24_576, 24_577, 100_000])(
  "the agent decrypts %i bytes that jose encrypted",
  async (size) => {
    const { key, decrypt } = createInPlaceRecipient();
    const content = "0123456".repeat(size).slice(0, size);
    expect(toText(decrypt(toBytes(await encryptTo(key, content))))).toBe(content);
  },
);

test("the agent decrypts no JWE with a changed character or a short tag", async () => {
  const { key, decrypt } = createInPlaceRecipient();
  const jwe = await encryptTo(key, "twelve bytes");
  // The last character of the tag has unused bits, so changing it may change nothing.
  for (let index = 0; index < jwe.length - 1; index++) {
    const changed = jwe.slice(0, index) + (jwe[index] === "A" ? "B" : "A") + jwe.slice(index + 1);
    expect(() => decrypt(toBytes(changed)), `at ${index}`).toThrow(
      "not encrypted to this request's key",
    );
  }
  expect(() => decrypt(toBytes(jwe.slice(0, -6)))).toThrow("not encrypted to this request's key");
});

test("no single changed character of a good reply is accepted", async () => {
  const { jws } = fixture.vectors[0];
  // The last character of the signature has spare bits, which carry nothing.
  for (let index = 0; index < jws.length - 1; index++) {
    const changed = jws.slice(0, index) + (jws[index] === "A" ? "B" : "A") + jws.slice(index + 1);
    expect(await outcome(changed), `at ${index}`).toMatch(/^[a-z]+-[a-z-]+$/);
  }
});

test.each([
  ["no keys", { keys: [] }, "keys"],
  ["a private key", { keys: [{ ...fixture.request.trust.keys[0], d: "secret" }] }, "keys[0].d"],
  ["no floor", { minKeysetVersion: undefined }, "minKeysetVersion"],
])("trust.json with %s is refused", (_, change, field) => {
  expect(() => parseTrust(JSON.stringify({ ...fixture.request.trust, ...change }))).toThrow(field);
});

test("the agent refuses a JWE that has an encrypted key, as jose does", async () => {
  const { key, decrypt } = createInPlaceRecipient();
  const jwe = Buffer.from(await encryptTo(key, Buffer.from("a reply"))).toString();
  expect(() => decrypt(Buffer.from(jwe.replace("..", ".AAAA.")))).toThrow("damaged");
});
