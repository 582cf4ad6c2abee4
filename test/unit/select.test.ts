import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ImageIndex } from "../../shared/catalog/image-index.ts";
import { unmetCondition } from "../../shared/catalog/match.ts";
import { indexLayers } from "../../shared/catalog/select.ts";
import { parseSelector } from "../../shared/selector/selector.ts";
import { compile } from "../support/check.ts";

const names = (layers) => layers.map(({ name }) => name);

test("the indexes of layers and of images find what a plain scan does", async () => {
  const pick = (...values) => fc.constantFrom(...values);
  const some = (value) => fc.array(value, { minLength: 1, maxLength: 5 });
  const optional = (fields) => fc.record(fields, { requiredKeys: [] });
  const [os, arch, label] = [
    pick("rhel", "RedHat", "debian", "a", "b"),
    pick("amd64", "x86_64", "arm64"),
    pick(..."pqrstu"),
  ];
  const release = pick("8", "9", "9.4", "9.10", "10.0.1", "12", "bookworm", "edge");
  const range = fc.oneof(release, pick(">=9", "<9.5", ">9 <=12", ">=9.4 <9.11", "<=8"));
  const labels = optional({ x: some(label), y: some(label), z: some(label) });
  const matches = fc.array(optional({ os: some(os), arch, release: some(range), labels }), {
    maxLength: 400,
    size: "max",
  });
  const queries = fc.array(
    optional({ os, arch, release, "label.x": label, "label.y": label, "label.z": label }),
    { minLength: 40, maxLength: 40 },
  );

  let selected = 0;
  const agrees = fc.asyncProperty(matches, queries, async (conditions, selectors) => {
    const files = conditions.map((match, index) => [
      `${index}/layer.yaml`,
      JSON.stringify({ match }),
    ]);
    const { layers } = await compile(Object.fromEntries(files));
    const select = indexLayers(layers);
    const parsed = selectors.map((query) => parseSelector(Object.entries(query)));
    const images = new ImageIndex(parsed);
    expect(names(layers.filter(({ match }) => images.anyMeets(match)))).toEqual(
      names(layers.filter((layer) => parsed.some((it) => !unmetCondition(layer, it)))),
    );
    for (const selector of parsed) {
      expect(names(select(selector))).toEqual(
        names(layers.filter((layer) => !unmetCondition(layer, selector))),
      );
      selected += select(selector).length;
    }
  });
  await fc.assert(agrees, { seed: 1, numRuns: 60 });
  expect(selected).toBeGreaterThan(10_000);
});

test("matching knows aliases and case, and a field that the request lacks does not match", async () => {
  const { layers } = await compile({
    "alias/layer.yaml": "match: { os: RedHat, arch: amd64, labels: { Region: ' EU ' } }",
    "lacking/layer.yaml": "match: { variant: coreos }",
    "unquoted/layer.yaml": "match: { release: [9.10] }",
  });
  const select = (query) => names(indexLayers(layers)(parseSelector(new URLSearchParams(query))));
  expect(select("os=rhel&arch=X86_64&label.region=eu&release=9.10")).toEqual(["alias", "unquoted"]);
  expect(select("os=rhel&release=9.1")).toEqual([]);
});

test("layers apply in bytewise order", async () => {
  const ordered = ["10", "9", "B", "a", "a-b", "ａ", "😀"];
  const { layers } = await compile(
    Object.fromEntries(ordered.toReversed().map((name) => [`${name}/layer.yaml`, ""])),
  );
  expect(names(layers)).toEqual(ordered);
});
