import { expect, test } from "vitest";
import { check } from "../support/check.ts";
import { layer } from "../support/layer.ts";

const LAYERS = {
  ...layer("10-all", "", "{}"),
  ...layer("20-disks", 'match: {os: ubuntu, release: ">=22.04 <26"}', "{}"),
  ...layer("30-mirror-eu", "match: {release: [22.04, 24.04], labels: {region: eu}}", "{}"),
};

async function warnings(...images) {
  const files = { ...LAYERS, "images.yaml": images.map((it) => `- {${it}}\n`).join("") };
  const { catalog, problems } = await check(files);
  expect(catalog).toBeDefined();
  return problems;
}

const [JAMMY, NOBLE, NEXT] = ["22.04", "noble", "26.04"].map(
  (it) => `name: u-${it}, os: ubuntu, release: ${it}`,
);

test("a release that loses layers is warned of at its line, against the release just before it", async () => {
  expect(await warnings(NOBLE, NEXT, JAMMY)).toEqual([
    {
      severity: "warning",
      file: "images.yaml",
      line: 2,
      message: '"u-26.04" loses 20-disks, 30-mirror-eu, which "u-noble" has',
      fix: expect.stringContaining("widen release in 20-disks/layer.yaml"),
    },
  ]);
});

test("`without` silences the warning for a layer, by its name or a prefix of it", async () => {
  const [{ message }] = await warnings(NOBLE, `${NEXT}, without: 20-disks`);
  expect(message).toContain("loses 30-mirror-eu,");
  expect(await warnings(NOBLE, `${NEXT}, without: [20-disks, 30-mirror-*]`)).toEqual([]);
});

test.each([
  ["gains layers", "name: old, os: ubuntu, release: 9.10"],
  ["is another OS", "name: other, os: fedora, release: 43"],
  ["has another architecture", `${NEXT}, arch: arm64`],
  ["has no number", "name: devel, os: ubuntu, release: devel"],
])("there is no warning for a release that %s", async (_, image) => {
  expect(await warnings(NOBLE, image)).toEqual([]);
});
