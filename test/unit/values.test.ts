// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is the syntax of a placeholder.
import { describe, expect, test } from "vitest";
import { withholdLayers } from "../../shared/catalog/withhold.ts";
import { explain } from "../../shared/check/explain.ts";
import { checkLayer } from "../../shared/check/layer.ts";
import { diffCatalogs } from "../../shared/diff/diff.ts";
import { selectorFrom } from "../../shared/selector/selector.ts";
import { encodeRevision } from "../../shared/store/revisions.ts";
import { childrenOf, marked, settingsOf } from "../support/catalog.ts";
import { check, compile } from "../support/check.ts";
import { codeBlock } from "../support/docs.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { layer } from "../support/layer.ts";
import { problemsIn } from "../support/problems.ts";
import { provider } from "../support/provider.ts";

const VALUES = "region:\n  eu: { zone: CET }\n  us: { zone: EST }\n";
const ZONES = { "values.yaml": VALUES, ...layer("a", "each: region", "timezone: ${{ zone }}") };

const inRegion = (region) => selectorFrom({ os: "a", labels: region ? { region } : {} });

describe("a provider with 30 regions and 12 images", () => {
  const { files, regions, images } = provider(30);

  test("needs five layers and one table, and every guest gets its own region's values", async () => {
    expect([images.length, Object.keys(files).length, await problemsIn(files)]).toEqual([
      12,
      12,
      [],
    ]);
    const broker = await inProcessBroker();
    await broker.publish(files);
    for (const region of regions) {
      for (const image of images) {
        const query = new URLSearchParams({ ...image, "label.region": region });
        const isIgnition = ["flatcar", "fedora"].includes(image.os);
        const text = isIgnition
          ? String(childrenOf(await broker.text(`/ignition?${query}`)))
          : settingsOf(await broker.text(`/vendor-data?${query}`));
        expect(text.match(/(?:time|mirror)\.site-\d+/g)).toEqual(
          isIgnition ? [`time.${region}`] : [`time.${region}`, `mirror.${region}`],
        );
      }
    }
  });

  test("cannot lose one region's mirror unnoticed", async () => {
    const values = files["values.yaml"].replace("mirror: mirror.site-7.example.com,", "");
    const { catalog, problems } = await check({ ...files, "values.yaml": values });
    expect([catalog, problems.length]).toEqual([undefined, 3]);
    expect(problems[0]).toEqual({
      severity: "error",
      file: "20-mirror-debian/apt.yaml",
      line: 5,
      message: 'for region site-7: the row has no value "mirror"',
      fix: "add it to the row at values.yaml:9",
      rows: ["site-7"],
    });
  });
});

test("the manual's example passes, and gives what it says", async () => {
  const block = (marker) => codeBlock("docs/values.md", marker);
  const { catalog, problems } = await check({
    "values.yaml": block("# values.yaml"),
    "a/layer.yaml": block("# 10-region/layer.yaml"),
    "a/a.yaml": block("#cloud-config"),
  });
  expect(problems).toEqual([]);
  const { settings } = explain(catalog, inRegion("eu-west"), false);
  expect(settings).toContainEqual(
    expect.objectContaining({ key: "ntp.servers[1]", value: "b.example.com" }),
  );
});

test("a value that the table lacks is a 400 with the nearest row, and no value is no error", async () => {
  const broker = await inProcessBroker();
  await broker.publish(ZONES);
  for (const route of ["vendor-data", "ignition", "image-data"]) {
    const response = await broker.request(`/${route}?os=a&label.region=usa`);
    expect([response.status, await response.json()]).toMatchObject([
      400,
      { code: "invalid-selector", detail: 'the catalog has no region "usa"; the nearest is "us"' },
    ]);
  }
  expect(await broker.text("/vendor-data?os=a")).not.toContain("timezone");
  await expect(
    broker.register("vm", { selector: { os: "a", labels: { region: "usa" } } }),
  ).rejects.toThrow("the nearest is");
});

test("promote refuses a revision that has no row for the broker's own label", async () => {
  const promoteIn = async (region, force = false) => {
    const broker = await inProcessBroker({ settings: { BOOTSEAL_LABELS: `region=${region}` } });
    await broker.publish(marked("a"));
    await broker.publish(ZONES, "canary");
    const reply = await broker.api("POST", "/v1/channels/stable/promote", {
      from: "canary",
      force,
    });
    return { ...reply, guest: (await broker.request("/vendor-data?os=a")).status };
  };
  expect(await promoteIn("usa")).toMatchObject({
    status: 409,
    body: { code: "promotion-refused", detail: expect.stringContaining('no region "usa"') },
    guest: 200,
  });
  expect(await promoteIn("US")).toMatchObject({ status: 200, guest: 200 });
  expect(await promoteIn("usa", true)).toMatchObject({ status: 200, guest: 400 });
});

test("a catalog without values keeps the revision that it had before there were any", async () => {
  const files = {
    ...marked("a"),
    ...layer("b", "match: { os: a, labels: { c: d } }\nreplace: [locale]", "locale: ${{ e }}"),
  };
  for (const more of [{}, { "values.yaml": "# Nothing yet.\n" }])
    expect((await encodeRevision(await compile({ ...files, ...more }))).digest).toBe(
      "409d5017ad0507bb8f5c410a40e0732270267b8f901e190eab73097dd2160de3",
    );
});

describe("values.yaml", () => {
  test.each([
    `\ufeff\r\n${VALUES.replaceAll("\n", "\r\n")}`,
    "Region:\n  US: { Zone: EST }\n  ' Eu ': { ZONE: CET }",
    "---\nregion:\n  eu: &eu\n    zone: CET\n    unused: 1\n  us: { <<: *eu, zone: EST }",
    '{"region": {"eu": {"zone": "CET"}, "us": {"zone": "EST"}}}',
  ])("%j is the same catalog", async (values) => {
    expect(await compile({ ...ZONES, "values.yaml": values })).toEqual(await compile(ZONES));
  });

  test.each(["no", "010", "1.10", "null", "2024-01-01", "RegionOne", "a/b"])(
    "a row named %s keeps that name",
    async (name) => {
      const catalog = await compile({
        "values.yaml": `region:\n  ${name}:\n  other:`,
        ...layer("a", "each: Region", "locale: ${{ region }}"),
      });
      const [{ value }] = explain(catalog, inRegion(name.toUpperCase()), false).settings;
      expect([name, JSON.stringify(name)]).toContain(value);
      expect(value === name).toBe(/^[Ra]/.test(name));
    },
  );

  test.each([
    ["region:\n  eu: {}\n  EU: {}", /:3: the row "EU" is repeated/],
    ["region:\n  eu: { a: 1, A: 2 }", /:2: the value "A" is repeated/],
    ["region:\n  eu: { region: a }", /:2: region already stands for the row's own name/],
    ["region:\n  eu: { a b: c }", /:2: "a b" is no name for a value/],
    ["region:\n  eu: a.example.com", /:2: this must be a map of each value/],
    ["region:\n  eu, us: {}", /:2: "eu, us" names one row/],
    ["region:\n  eu-*: {}", /:2: .*not as a pattern/],
    ["region:\n  “eu”: {}", /:2: .*has quotes/],
    ["region: [eu, us]", /:1: region must be a map of rows/],
    ["region:", /:1: region must be a map of rows/],
    ["- region", /:1: this must be a map of each label/],
    [Buffer.from(`\ufeff${VALUES}`, "utf16le"), /:1: this file is not UTF-8/],
  ])("%j is refused", async (values, expected) => {
    expect(await problemsIn({ "values.yaml": values, ...marked("a") })).toEqual([
      expect.stringMatching(expected),
    ]);
  });
});

describe("layer.yaml", () => {
  test.each([
    ["each: regoin", /^error .*no table for the label "regoin"; did you mean "region"/],
    ["each: [region, zone]", /^error .*each takes the name of one label/],
    [
      "each: region\nmatch: { labels: { region: [eu, usa] } }",
      /^error a\/layer.yaml:2: .*has no row "usa".*nearest is "us"/,
    ],
    ["", /^warning a\/config.yaml:2: this layer has no each.*add each: region/],
  ])("%j", async (manifest, expected) => {
    expect(await problemsIn({ ...ZONES, "a/layer.yaml": manifest })).toEqual([
      expect.stringMatching(expected),
    ]);
  });

  test("only the rows that match need the values", async () => {
    const { layers } = await compile({
      ...ZONES,
      "values.yaml": `${VALUES}  asia:`,
      "a/layer.yaml": "each: region\nmatch: { labels: { region: [us, eu] } }",
    });
    expect(layers.map(({ row }) => row.name)).toEqual(["eu", "us"]);
  });

  test("an instance's own cannot have each", async () => {
    const { problems } = await checkLayer("own", [["layer.yaml", "each: region"]], {
      isInstance: true,
    });
    expect(problems).toMatchObject([{ message: "only a catalog's layer can have each" }]);
  });
});

test("explain lists a layer once, with its row or with why it has none", async () => {
  const catalog = await compile(ZONES);
  expect(explain(catalog, inRegion("US"), false).layers).toEqual([
    { name: "a", applies: true, row: { label: "region", name: "us" } },
  ]);
  expect(explain(catalog, inRegion(undefined), false).layers).toEqual([
    { name: "a", applies: false, reason: "label.region must be eu or us, and is not given" },
  ]);
  expect(() => explain(catalog, inRegion("e"), false)).toThrow('the nearest is "eu"');
});

describe("diff", () => {
  const before = { ...ZONES, "images.yaml": "- { name: i, os: a }" };
  const diffOf = async (from, change) =>
    diffCatalogs(await compile(from), await compile({ ...from, ...change }));

  test("shows a changed value for its row alone", async () => {
    const { layers, groups, tables } = await diffOf(before, {
      "values.yaml": VALUES.replace("EST", "PST"),
    });
    expect(tables).toEqual([]);
    expect(layers).toMatchObject([
      { name: "a", status: "changed", files: [{ name: "a/config.yaml", rows: ["us"] }] },
    ]);
    expect(groups).toMatchObject([
      {
        targets: [{ labelSets: [{ region: "us" }] }],
        parts: [{ hunks: [{ lines: ["-timezone: EST", "+timezone: PST"] }] }],
      },
    ]);
  });

  test("names the rows that come and go", async () => {
    const { layers, tables } = await diffOf(before, {
      "values.yaml": VALUES.replace("eu:", "asia:"),
    });
    expect(tables).toEqual([
      { label: "region", status: "changed", added: ["asia"], removed: ["eu"] },
    ]);
    expect(layers).toMatchObject([
      {
        status: "changed",
        files: [
          { status: "added", rows: ["asia"] },
          { status: "removed", rows: ["eu"] },
        ],
      },
    ]);
  });

  test("finds that no guest notices when a layer for each region becomes one with each", async () => {
    const spelledOut = await compile({
      "images.yaml": before["images.yaml"],
      ...layer("a-eu", "match: { labels: { region: eu } }", "timezone: CET"),
      ...layer("a-us", "match: { labels: { region: us } }", "timezone: EST"),
    });
    expect(await diffCatalogs(spelledOut, await compile(before))).toMatchObject({
      groups: [],
      complete: true,
    });
  });

  test("withholds a private layer's values, as does the stored revision", async () => {
    const secret = { ...before, "a/layer.yaml": "each: region\nprivate: true" };
    const diff = await diffOf(secret, { "values.yaml": VALUES.replace("EST", "PST") });
    expect(diff.layers).toMatchObject([{ files: [{ withheld: true, rows: ["us"] }] }]);
    const catalog = await compile(secret);
    const shown = { ...catalog, layers: await withholdLayers(catalog.layers) };
    expect(JSON.stringify([diff, shown])).not.toMatch(/[CEP][ES]T/);
  });
});
