import * as fc from "fast-check";

const WORDS = [
  "__proto__",
  "constructor",
  "..",
  "%2F",
  "%",
  "%00",
  "null",
  "[]",
  "{}",
  "1e999",
  "<<",
  "*n",
  "!!binary ",
  "\\ud800",
  "\r\n",
  "\n  ",
];
const CHARACTERS = [..." \t\n\0\"'\\/:,.-=&?#|>[]{}<0a\u2028\ufeff😀"];

/** Seeded copies of a good input, each with a few pieces cut out or put in. */
export function mutationsOf(text, count) {
  const edit = fc.tuple(
    fc.noBias(fc.nat(text.length)),
    fc.constantFrom(0, 0, 1, 1, 3, 12),
    fc.constantFrom("", ...WORDS, ...CHARACTERS),
  );
  const apply = (result, [at, cut, insert]) =>
    result.slice(0, at) + insert + result.slice(at + cut);
  const mutation = fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce(apply, text));
  return fc.sample(mutation, { seed: 1, numRuns: count });
}

/** Seeded copies of a good binary input, each with a few bytes changed, cut out or put in. */
export async function binaryMutationsOf(bytes, count) {
  const byte = fc.oneof(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), fc.noBias(fc.nat(255)));
  const edit = fc.tuple(
    fc.noBias(fc.nat(bytes.length - 1)),
    fc.constantFrom("change", "change", "change", "cut", "insert"),
    fc.array(byte, { minLength: 1, maxLength: 4 }),
  );
  const apply = (result, [at, how, run]) =>
    Buffer.concat([
      result.subarray(0, at),
      Buffer.from(how === "cut" ? [] : run),
      result.subarray(how === "insert" ? at : at + run.length),
    ]);
  const mutation = fc
    .array(edit, { minLength: 1, maxLength: 2 })
    .map((edits) => edits.reduce(apply, bytes));
  return (await fc.sample(mutation, { seed: 1, numRuns: count })).filter((it) => !it.equals(bytes));
}
