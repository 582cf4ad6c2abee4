import * as fc from "fast-check";
import { expect, test } from "vitest";
import { OPEN_MANIFEST } from "../../shared/catalog/catalog.ts";
import { heaviestLayers } from "../../shared/catalog/heaviest.ts";
import { indexLayers } from "../../shared/catalog/select.ts";
import { parseReleaseRange } from "../../shared/selector/release.ts";
import { parseSelector } from "../../shared/selector/selector.ts";
import { readStored, writeStored } from "../../shared/store/checksummed.ts";
import { saveRevision } from "../../shared/store/revisions.ts";
import { partsOf } from "../support/catalog.ts";
import { check } from "../support/check.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { times } from "../support/times.ts";

const SCRIPT = `#!/bin/sh\n${"#".repeat(1_000_000)}`;
const TOO_LARGE = "past the limit of 4 MiB";
const layersFor = (matches, script = SCRIPT) =>
  Object.fromEntries(
    matches.flatMap((match, index) => [
      [`${index}/layer.yaml`, JSON.stringify({ match })],
      [`${index}/a.sh`, script],
    ]),
  );

test.each([
  ["every image", times(5, () => ({}))],
  ["lists that share a value", times(5, (n) => ({ os: ["a", `b${n}`] }))],
  ["ranges that share a release", times(5, (n) => ({ release: `>=${n} <${n + 5}` }))],
  ["different labels", times(5, (n) => ({ labels: { [`l${n}`]: "v" } }))],
  ["different fields", [{}, { os: "a" }, { arch: "x86_64" }, { release: "1" }, { variant: "v" }]],
])("large layers for %s are refused together", async (_, matches) => {
  const { catalog, problems } = await check(layersFor(matches));
  expect([catalog, problems.length]).toEqual([undefined, 1]);
  expect(problems[0].message).toContain(
    `4.8 MiB of rendered layers, ${TOO_LARGE}; the largest are`,
  );
});

test.each([
  ["each OS", times(12, (n) => ({ os: `os${n % 3}` }))],
  ["each release", times(12, (n) => ({ os: ["a", "b"], release: `>=${n} <${n + 4}` }))],
  ["each OS and region", times(15, (n) => ({ os: `os${n % 3}`, labels: { region: `r${n % 5}` } }))],
])("large layers for %s are accepted, since no guest gets over four", async (_, matches) => {
  expect((await check(layersFor(matches))).problems).toEqual([]);
});

test("no selector gets more than the heaviest layers weigh", async () => {
  const exact = (field) =>
    fc.subarray(["a", "b", "c"], { minLength: 1 }).map((anyOf) => ({ field, anyOf }));
  const release = fc
    .subarray(["1", "2", ">=2", "<3", ">=2 <4"], { minLength: 1 })
    .map((anyOf) => ({ field: "release", anyOf, ranges: anyOf.map(parseReleaseRange) }));
  const conditions = [exact("os"), release, exact("label.x")].map((it) =>
    fc.option(it, { freq: 2 }),
  );
  const layer = fc.record({
    weight: fc.integer({ min: 1, max: 9 }),
    match: fc.tuple(...conditions).map((all) => all.filter(Boolean)),
  });
  const selectors = ["a", "b", "c"].flatMap((os) =>
    ["a", "b", "c"].flatMap((x) =>
      times(5, (n) => parseSelector(Object.entries({ os, release: `${n}`, "label.x": x }))),
    ),
  );
  const total = (layers) => layers.reduce((sum, { weight }) => sum + weight, 0);
  await fc.assert(
    fc.property(fc.array(layer, { maxLength: 12 }), (layers) => {
      const most = Math.max(...selectors.map(indexLayers(layers)).map(total));
      expect(total(heaviestLayers(layers, ({ weight }) => weight))).toBeGreaterThanOrEqual(most);
    }),
    { numRuns: 500, seed: 1 },
  );
});

test("text past Latin-1 counts for the memory that it takes", async () => {
  const matches = times(16, (n) => ({ os: `os${n}` }));
  const quoted = `${SCRIPT}${'"'.repeat(40_000)}`;
  expect((await check(layersFor(matches, quoted))).problems).toEqual([]);
  const { problems } = await check(layersFor(matches, `${quoted}€`));
  expect(problems[0].message).toContain("limit of 48 MiB of a broker's memory");
});

test("a record is refused if its own files take its guest past the limit", async () => {
  const broker = await inProcessBroker();
  await broker.publish(layersFor(times(4, () => ({}))));
  await broker.register("fits");
  await expect(broker.register("over", { platform: { "own.sh": SCRIPT } })).rejects.toThrow(
    new RegExp(`400.*${TOO_LARGE}.*platform.own.sh`),
  );
});

test("a revision and an instance that were stored before the limit are still served", async () => {
  const broker = await inProcessBroker();
  await broker.publish(layersFor([{}]));
  const { seedUrl } = await broker.register("old");
  const files = [{ name: "a.sh", kind: "script", content: SCRIPT }];
  const layers = times(6, (n) => ({ name: `${n}`, ...OPEN_MANIFEST, files }));
  const { revision } = await saveRevision(broker.store, { images: [], layers }, Date.now());
  await broker.api("PUT", "/v1/channels/stable", { revision });
  const vendorData = await broker.text("/vendor-data?os=a");
  expect(partsOf(vendorData).filter(({ content }) => content === SCRIPT)).toHaveLength(6);

  const stored = await readStored(broker.store, "instances/old");
  stored.value.parts.rendered = { value: [JSON.stringify({ "vendor-data": vendorData })] };
  await writeStored(broker.store, "instances/old", stored.value, stored);
  expect((await broker.text(`${seedUrl}vendor-data`)).length).toBe(vendorData.length);
});
