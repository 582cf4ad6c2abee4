// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is the syntax of a placeholder.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { folderOf } from "../support/catalog.ts";
import { layer } from "../support/layer.ts";
import { bootseal } from "../support/process.ts";
import { refused } from "../support/refusal.ts";

const catalog = (rows) => ({
  "images.yaml": "- { name: d12, os: debian, release: 12 }",
  "values.yaml": `region:\n${Object.entries(rows)
    .map(([name, zone]) => `  ${name}: { zone: ${zone}, key: hunter-${zone} }\n`)
    .join("")}`,
  ...layer("10-zone", "each: region", "timezone: ${{ zone }}"),
  ...layer("20-login", "each: region\nprivate: true", "password: ${{ key }}"),
});
const FIRST = catalog({ eu: "CET", us: "EST" });

test("check counts a layer once, and render prints what the broker serves for a row", async () => {
  await using broker = await startBroker();
  await broker.publish(FIRST);
  const folder = await folderOf(FIRST);
  expect((await bootseal(["check", folder, "--strict"])).stdout).toContain("2 layers, revision");
  const render = (region) =>
    bootseal(["render", "--catalog", folder, "--os", "debian", "--label", `region=${region}`]);
  const { stdout } = await render("us");
  expect(stdout).toContain("EST");
  expect(stdout).toBe(await broker.text("/vendor-data?os=debian&label.region=us"));
  expect(await render("usa")).toMatchObject(refused('nearest is "us"', 2));
});

test("diff and report show each row, and a private layer's values only on request", async () => {
  await using broker = await startBroker();
  const revision = await broker.publish(FIRST);
  const folder = await folderOf(catalog({ us: "PST", asia: "JST" }));
  const page = join(await folderOf({}), "report.html");
  const diff = (await broker.cli(["diff", folder])).stdout;
  expect(diff).toContain("Table region gains asia, and loses eu,");
  expect(diff).toContain("10-zone/config.yaml changed (cloud-config) for us\n");
  expect(diff).toContain(
    "For d12 with region=us\n  settings changed (cloud-config)\n    @@\n    -timezone: EST\n    +timezone: PST\n",
  );
  expect((await broker.cli(["report", folder, "--out", page])).code).toBe(0);
  const report = await readFile(page, "utf8");
  expect(report).toContain("<strong>2</strong> Layers");
  expect(report.match(/<span class="tag">each region/g)).toHaveLength(2);
  expect(report).toMatch(/What differs with region=asia.*?timezone: JST/s);
  const stored = (await broker.api("GET", `/v1/revisions/${revision}`)).text;
  expect(diff + report + stored).not.toContain("hunter");
  expect((await broker.cli(["diff", folder, "--private"])).stdout).toContain(
    "+password: hunter-PST",
  );
});

test("check has the shell read every row", async () => {
  const folder = await folderOf({
    "values.yaml": "region: { a: { name: one }, b: { name: t-wo } }",
    "a/layer.yaml": "each: region\nmatch: { os: debian }",
    "a/a.sh": "#!/bin/sh\n${{ name }}() { ls; }\n",
  });
  expect((await bootseal(["check", folder])).stdout).toContain(
    "a/a.sh:2: error: for region b: dash -n",
  );
});
