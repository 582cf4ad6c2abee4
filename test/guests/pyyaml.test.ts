import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { renderVendorData } from "../../shared/provisioners/cloud-init/vendor-data.ts";
import { partsOf, settingsOf } from "../support/catalog.ts";
import { check } from "../support/check.ts";
import { run } from "../support/process.ts";

const SCALARS = String.raw`
  0644 0o644 644 089 0x1F 0b11 1_000 +1 -0 22:22 52:54:00:12:34:00 1:2:3.5 22.10 1e3 1.0e+3 1.0e3 .5 -.5 5. .inf -.INF .NaN
  123456789012345678901234567890 0.1000000000000000055511 yes No ON off y n Y TRUE tRUE ~ null Null nULL 2024-01-01 2024-1-1
  2024-01-01T10:00:00Z 2024-01-01t10:00:00.5-05:00 "yes" '0644' "22.10" "" '' "=" "<<" "~" a:b a#b -x ?x é 😀 '\n' 'it''s'
  "\t\0\a\e\x7f\x85\xa0\u2028\u2029\ufeff\ufffe\U0001F600" "\\\"" "\N\_\L\P" __proto__ constructor toString`
  .trim()
  .split(/\s+/);
const DOCUMENTS = [
  ...SCALARS.flatMap((it) => [
    `k: ${it}\n`,
    `k:\n- ${it}\n`,
    `k:\n  ${it}: v\n`,
    `k: ${"[".repeat(12)} ${it} ${"]".repeat(12)}\n`,
  ]).filter((it) => !it.includes("[ ?x")),
  "k: 2001-12-14 21:59:43.10 -5\n",
  "k:\n",
  "k: [apt-key, add, -]\nl: [ wget, -O, -, 'a-]' ]\n",
  "k: [\n  a,\n  b\n]\nl:\n  m: { # note\na: 1, # note\n  b: [c\nd]\n  }\nn: |\n  -]\n",
  "k:\n  - [ sh, -c,\n  \"echo\n\nhi\" ]\n  - 'a\nb'\n",
  "k: |\n  a\n     ",
  "k: !!str 0644\nl: !!int '5'\nm: !!null ''\n",
  "k: !!binary |\n  AAEC\n  /w==\n",
  "k: !!binary |\n  AA.EC\n  ...\n  /w=.==\n",
  ...["|", "|-", "|+", ">", ">-", ">+", "|2"].flatMap((style) =>
    ["\n", "", "\n\n\n", "\n  ", "\n# end"].map((end) => `k: ${style}\n  a\n   b\t\n\n  c${end}`),
  ),
  "k: folded\n  plain\n\n  text\n",
  'k: "a\\\n  b \n\n  c"\n',
  "a: &x { p: 1, q: [2] }\nb: *x\n",
  "k: [[], {}, [[a]], { a: { b: [] } }, [{ a: 1, b: 2 }]]\n",
  `? ${"k".repeat(2000)}\n: [v]\n`,
  "k: 'MIME-Version: 1.0'\n",
  "---\nk: v\n...\n",
];

async function compare(documents) {
  const pairs = [];
  const refused = [];
  for (const document of documents) {
    const source = `#cloud-config\n${document}`;
    const { catalog } = await check({ "a/layer.yaml": "private: true", "a/a.yaml": source });
    if (!catalog) {
      refused.push(document);
      continue;
    }
    const vendorData = renderVendorData(catalog.layers);
    // cloud-init reads the archive with PyYAML too, so it must see there what JSON sees.
    const asciiParts = JSON.stringify(partsOf(vendorData)).replace(
      /[^ -~]/gu,
      (it) => `\\U${it.codePointAt(0).toString(16).padStart(8, "0")}`,
    );
    pairs.push([source, settingsOf(vendorData)], [asciiParts, vendorData]);
  }
  const { stdout, stderr } = await run(
    ["/usr/bin/python3", join(import.meta.dirname, "same-values.py")],
    { input: JSON.stringify(pairs) },
  );
  expect(stderr).toBe("");
  return { ...JSON.parse(stdout), refused };
}

test("PyYAML reads the same values from the served cloud-config as from its source", async () => {
  const { compared, different, refused } = await compare(DOCUMENTS);
  expect({ different, refused }).toEqual({ different: [], refused: [] });
  expect(compared).toBe(2 * DOCUMENTS.length);
});

test("PyYAML reads the same values from both for random runs of YAML's special characters", async () => {
  const pieces = [
    ..."0019_.:-+eExbo~=<# \t,[]{}'\"|>&*!?%@\\",
    "\n  ",
    "\n",
    ": ",
    "- ",
    "yes",
    "2024-02-30",
    "é",
  ];
  const text = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 7 })
    .map((it) => `k: ${it.join("")}\n`);
  const { compared, different } = await compare(await fc.sample(text, { seed: 1, numRuns: 8000 }));
  expect(different).toEqual([]);
  expect(compared).toBeGreaterThan(4000);
});
