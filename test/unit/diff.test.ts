import * as fc from "fast-check";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { hunkHeading } from "../../infra/cli/channel/diff-text.ts";
import { unmetCondition } from "../../shared/catalog/match.ts";
import { withholdLayers } from "../../shared/catalog/withhold.ts";
import { diffCatalogs } from "../../shared/diff/diff.ts";
import { diffLines } from "../../shared/diff/lines.ts";
import { mergeLayers } from "../../shared/provisioners/cloud-init/merge.ts";
import { parseSelector, toQuery } from "../../shared/selector/selector.ts";
import { unfoldYaml } from "../../shared/yaml/unfold.ts";
import { toValueMap, toYaml } from "../../shared/yaml/value.ts";
import { ignition, unit } from "../support/catalog.ts";
import { compile } from "../support/check.ts";
import { layer } from "../support/layer.ts";

const IMAGES = {
  "images.yaml": "[{name: d12, os: debian, release: 12}, {name: u24, os: ubuntu, release: 24.04}]",
};

const compiled = (files) => compile({ ...IMAGES, ...files });
const diffOf = async (before, change, options?) =>
  diffCatalogs(await compiled(before), await compiled({ ...before, ...change }), options);
const changedLines = (parts) =>
  parts.flatMap(({ hunks }) =>
    hunks.flatMap(({ lines }) => lines.filter((line) => line[0] !== " ")),
  );

test("one change to images that differ otherwise is one group, with the lines of the file that changed", async () => {
  const motd = (word) =>
    layer("10-motd", "", `write_files: [{path: /etc/motd, content: "a\\n${word}\\nc\\n"}]`);
  const { groups } = await diffOf(
    {
      ...motd("old"),
      ...layer("20-debian", "match: {os: debian}", "write_files: [{path: /etc/x}]"),
    },
    motd("new"),
  );
  expect(groups).toHaveLength(1);
  expect(groups[0].targets).toEqual([{ images: ["d12", "u24"], labelSets: [{}], except: [] }]);
  expect(groups[0].parts[0].hunks[0].within).toEqual([
    "write_files:",
    '- path: "/etc/motd"',
    "content: |",
  ]);
  expect(changedLines(groups[0].parts)).toEqual(["-      old", "+      new"]);
});

test.each([
  ["YAML", (value) => `storage:\n  files:\n    - contents:\n        source: ${value}\n`],
  ["JSON", (source) => JSON.stringify({ storage: { files: [{ contents: { source } }] } }, null, 2)],
])("a change in %s is headed by the keys that lead to it", (_format, text) => {
  const { hunks } = diffLines(text("old"), text("new"));
  expect(hunks.map(hunkHeading)).toEqual(["@@ storage > files > contents"]);
});

test("the same lines under different keys are different changes", async () => {
  const both = (value) => ({
    ...layer("10-a", "match: {os: debian}", `ntp: {enabled: ${value}}`),
    ...layer("10-b", "match: {os: ubuntu}", `vendor_data: {enabled: ${value}}`),
  });
  expect((await diffOf(both(true), both(false))).groups).toHaveLength(2);
});

test("a result that needs the labels of two layers together is found", async () => {
  const zone = (name) => layer("20-gold", "match: {labels: {tier: gold}}", `timezone: ${name}`);
  const { groups } = await diffOf(
    { ...layer("10-eu", "match: {labels: {region: eu}}", "timezone: CET"), ...zone("UTC") },
    layer("20-gold", "match: {labels: {tier: gold}}", "{}"),
  );
  const eu = { region: "eu", tier: "gold" };
  expect(
    groups.map(({ targets: [{ labelSets, except }], parts }) => [
      labelSets,
      except,
      changedLines(parts),
    ]),
  ).toEqual([
    [[{ tier: "gold" }], [eu], ["-timezone: UTC"]],
    [[eu], [], ["-timezone: UTC", "+timezone: CET"]],
  ]);
});

test("the guests that a diff names include all whose cloud-config changes", async () => {
  const values = fc.subarray(["a", "b"], { minLength: 1 });
  const some = (fields) => fc.record(fields, { requiredKeys: [] });
  const word = fc.constantFrom("one", "two");
  const anyLayer = fc.record({
    manifest: some({
      match: some({ os: fc.constant("debian"), labels: some({ x: values, y: values, z: values }) }),
      replace: fc.subarray(["ntp", "ntp.servers", "runcmd"], { maxLength: 1 }),
    }),
    config: some({
      timezone: word,
      runcmd: fc.tuple(word),
      ntp: fc.oneof(
        fc.constant(null),
        fc.record({ servers: fc.tuple(word) }),
        fc.record({ ntp_client: word }),
      ),
    }),
  });
  const catalogOf = (layers) =>
    compiled(
      Object.assign(
        {},
        ...layers.map((it, at) =>
          layer(`l${at}`, JSON.stringify(it.manifest), JSON.stringify(it.config)),
        ),
      ),
    );
  const choices = ["a", "b", "other"];
  const everyLabels = choices.flatMap((x) =>
    choices.flatMap((y) => choices.map((z) => ({ x, y, z }))),
  );
  const has = (labels, set) => Object.entries(set).every(([name, value]) => labels[name] === value);
  const covers = ({ labelSets, except }, labels) =>
    labelSets.some(
      (set) => has(labels, set) && except.every((it) => !has(labels, it) || has(set, it)),
    );

  await fc.assert(
    fc.asyncProperty(
      fc.array(anyLayer, { minLength: 5, maxLength: 5 }),
      anyLayer,
      fc.nat(4),
      async (layers, next, at) => {
        const catalogs = [await catalogOf(layers), await catalogOf(layers.with(at, next))];
        const targets = (await diffCatalogs(...catalogs)).groups.flatMap((group) => group.targets);
        for (const image of catalogs[0].images) {
          for (const labels of everyLabels) {
            const selector = parseSelector(Object.entries(toQuery({ ...image, labels })));
            const [before, after] = catalogs.map((it) =>
              mergeLayers(it.layers.filter((one) => !unmetCondition(one, selector))),
            );
            if (!targets.some((it) => it.images.includes(image.name) && covers(it, labels)))
              expect(after).toEqual(before);
          }
        }
      },
    ),
    { numRuns: 300, seed: 1 },
  );
});

test.each([
  ["there is no images.yaml", { "images.yaml": "" }, ""],
  ["no listed image matches it", {}, "match: {os: alpine}"],
])("a changed layer shows its own lines when %s", async (_, images, manifest) => {
  const diff = await diffOf(
    { ...images, ...layer("10-a", manifest, "timezone: UTC") },
    layer("10-a", manifest, "timezone: CET"),
  );
  expect(diff).toMatchObject({
    changed: true,
    groups: [],
    layers: [{ name: "10-a", effect: "unlisted" }],
  });
  expect(changedLines(diff.layers[0].files)).toEqual(["-timezone: UTC", "+timezone: CET"]);
});

test("images that are added, removed, changed or only reordered count as a change", async () => {
  const before = layer("10-a", "match: {release: 13}", "timezone: UTC");
  const diff = await diffOf(before, {
    "images.yaml": "[{name: d12, os: debian, release: 13}, {name: new, os: debian, release: 13.1}]",
  });
  expect(diff.images).toMatchObject([
    { name: "d12", status: "changed" },
    { name: "new", status: "added", layers: ["10-a"] },
    { name: "u24", status: "removed" },
  ]);
  expect(diff.groups).toMatchObject([
    { targets: [{ images: ["d12"] }], parts: [{ status: "added" }] },
  ]);
  const reordered = {
    "images.yaml":
      "[{name: u24, os: ubuntu, release: 24.04}, {name: d12, os: debian, release: 12}]",
  };
  expect(await diffOf(before, reordered)).toMatchObject({ changed: true, images: [] });
  expect(await diffOf(before, {})).toMatchObject({ changed: false, groups: [] });
});

test("a script that shifts the others' numbers, and a one-line Ignition config, stay small changes", async () => {
  const { groups } = await diffOf(
    {
      "10-a/layer.yaml": "",
      "10-a/z.sh": "#!/bin/sh\nz\n",
      "10-a/u.ign": ignition(unit("a.service")),
    },
    { "10-a/a.sh": "#!/bin/sh\n", "10-a/u.ign": ignition(unit("b.service")) },
  );
  expect(changedLines(groups[0].parts).map((line) => line.replace(/ +/, " "))).toEqual([
    "+#!/bin/sh",
    '- "name": "a.service",',
    '+ "name": "b.service",',
  ]);
});

const secret = (word, manifest = "private: true") =>
  layer("20-secret", manifest, `final_message: ${word}`);

test.each([
  ["changes", secret("hunter1"), secret("hunter2"), "instances"],
  ["is added", {}, secret("hunter2"), "instances"],
  ["was public", secret("hunter1", ""), secret("hunter1"), "image-routes"],
  ["becomes public", secret("hunter1"), secret("hunter1", ""), "image-routes"],
])("a private layer that %s shows no content unless asked", async (_, before, after, audience) => {
  const { images, layers } = await compiled(before);
  const diff = await diffCatalogs(
    { images, layers: await withholdLayers(layers) },
    await compiled(after),
  );
  expect(diff.groups).toMatchObject([
    { audience, parts: [{ name: "20-secret", withheld: true, hunks: [] }] },
  ]);
  expect(JSON.stringify(diff)).not.toMatch(/hunter|[0-9a-f]{64}/);
  const shown = await diffOf(before, after, { showPrivate: true });
  expect(shown.groups[0].audience).toBe(audience);
  expect(changedLines(shown.groups[0].parts).join()).toContain("hunter");
});

test("a private layer stays out of the context of a public change", async () => {
  const diff = await diffOf(
    { ...layer("10-a", "", "timezone: UTC"), ...secret("hunter1") },
    layer("10-a", "", "timezone: CET"),
  );
  expect(diff.groups).toMatchObject([{ audience: "all" }]);
  expect(JSON.stringify(diff)).not.toContain("hunter");
});

test("with too many label sets to try, it says so and still lists every changed layer", async () => {
  const flags = (word) =>
    Object.assign(
      {},
      ...Array.from({ length: 40 }, (_, at) =>
        layer(`l${at}`, `match: {labels: {flag${at}: a}}`, `timezone: ${word}${at}`),
      ),
    );
  const diff = await diffOf(flags("old"), flags("new"));
  expect(diff.complete).toBe(false);
  expect(diff.layers.filter(({ effect }) => effect === "compared")).toHaveLength(40);
});

test("a text that is rewritten past the search's limit is still shown whole", () => {
  const text = (word) => Array.from({ length: 3000 }, (_, at) => `${word}${at}\n`).join("");
  expect(diffLines(text("a"), text("b")).hunks[0].lines).toHaveLength(6000);
});

test("YAML that is unfolded for reading keeps its value", async () => {
  const text = fc.string({
    unit: fc.constantFrom("a", " ", "\n", "\t", "\r", "#", '"', "\\", ": ", "- ", "\u0085", "é"),
  });
  await fc.assert(
    fc.property(text, text, (one, two) => {
      const data = { key: one, list: [two, [one], { [`k${two}`]: one, last: two }] };
      expect(load(unfoldYaml(toYaml(toValueMap(data))))).toEqual(data);
    }),
    { numRuns: 3000, seed: 1 },
  );
});
