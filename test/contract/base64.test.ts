import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import { mutationsOf } from "../support/fuzz.ts";
import { startWorker } from "../support/hosts/worker.ts";
import { resultsOf } from "./base64-cases.ts";

// A newer Node has the methods itself, and ours would then go untested.
delete Uint8Array.fromBase64;
delete Uint8Array.prototype.toBase64;
await import("../../infra/build/native-base64.ts");

/** Every text of up to `length` of these characters. */
const textsUpTo = (length) =>
  length === 0
    ? [""]
    : ["", ...textsUpTo(length - 1).flatMap((it) => [..."Ah/_= "].map((next) => it + next))];

const inputs = {
  texts: [
    ...textsUpTo(5),
    ...Array.from({ length: 256 }, (_, code) => `AA${String.fromCharCode(code)}A`),
    ...(await mutationsOf("+/+/Zm9v\r\nYmFyYg==", 1000)),
    ...(await mutationsOf("-_-_Zm9vYmFyYmE", 1000)),
  ],
  arrays: [
    [],
    ...(await fc.sample(fc.array(fc.nat(255), { maxLength: 9 }), { seed: 1, numRuns: 500 })),
  ],
};

// workerd has the standard methods built in.
const worker = await startWorker(join(import.meta.dirname, "base64-cases.ts"));
afterAll(() => worker.stop());
const inWorkerd = await (
  await fetch(worker.url, { method: "POST", body: JSON.stringify(inputs) })
).json();
const inNode = resultsOf(inputs);

test("the methods that Node's bundles get encode as the standard ones do", () => {
  expect(inNode.encoded).toEqual(inWorkerd.encoded);
});

test("the methods that Node's bundles get decode, and refuse, what the standard ones do", () => {
  for (const [index, result] of inNode.decoded.entries())
    expect(result).toEqual(inWorkerd.decoded[index]);
  const refused = inNode.decoded.filter(({ standard }) => standard === "SyntaxError").length;
  expect(Math.min(refused, inputs.texts.length - refused)).toBeGreaterThan(1000);
});

test("toBase64 gives standard base64, and encodes text as UTF-8", () => {
  for (const { shared, standard } of inWorkerd.encoded) expect(shared).toBe(standard);
  expect(toBase64("é😀?>")).toBe(Buffer.from("é😀?>").toString("base64"));
});

test("fromBase64 takes just what the standard method takes", () => {
  for (const { text, shared, standard } of inWorkerd.decoded)
    expect(shared, text).toEqual(standard === "SyntaxError" ? "TypeError" : standard);
});

test("isBase64 holds for just the texts that decode, are padded and have no white space", () => {
  for (const { text, isBase64, standard } of inWorkerd.decoded) {
    const isStrict = Array.isArray(standard) && text.length % 4 === 0 && !/\s/.test(text);
    expect(isBase64, text).toBe(isStrict);
  }
});
