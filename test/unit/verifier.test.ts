import { expect, test } from "vitest";
import { parseTrust } from "../../shared/signing/keyset.ts";
import { verifyImageData, verifyInstanceData } from "../../shared/signing/verify.ts";
import fixture from "../fixtures/verifier-vectors.json";

const outcome = (jws, request = {}) =>
  (request.credential ? verifyInstanceData : verifyImageData)(jws, { ...fixture.request, ...request }).then(
    () => "ok",
    (error) => error.code,
  );

test.each(fixture.vectors)("$name: $expect", async (vector) => {
  expect(await outcome(vector.jws, vector.request)).toBe(vector.expect);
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
