import { execFileSync } from "node:child_process";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { folderOf } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { expectInert, HOSTILE_STEP } from "../support/hostile-text.ts";
import { layer } from "../support/layer.ts";
import { bootseal, ROOT } from "../support/process.ts";
import { boot, failedAt, READY } from "../support/reports.ts";
import { scratchFolder } from "../support/scratch.ts";

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  // The page is a file, so the browser has no name to look up.
  args: ["--host-resolver-rules=MAP * ~NOTFOUND"],
});
afterAll(() => browser.close());

async function openReport(folder, { cli = bootseal, ...pageOptions } = {}) {
  const out = join(await scratchFolder("report"), "report.html");
  const { code, stderr } = await cli(["report", folder, "--out", out]);
  expect(code, stderr).toBe(0);
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, ...pageOptions });
  const events = [];
  page.on("request", (request) => request.isNavigationRequest() || events.push(request.url()));
  page.on("console", (message) => events.push(message.text()));
  await page.goto(pathToFileURL(out).href);
  const section = (name) => page.locator("section", { has: page.getByRole("heading", { name }) });
  return { page, section, events, stderr };
}

const CATALOG = {
  "images.yaml": "[{name: d12, os: debian}, {name: u24, os: ubuntu}, {name: bsd, os: freebsd}]",
  ...layer("10-zone", "match: {os: [debian, ubuntu]}", "timezone: UTC"),
  ...layer("20-eu", "match: {os: debian, labels: {region: eu}}", "timezone: CET"),
  ...layer("30-login", "private: true\nmatch: {os: ubuntu}", "password: hunter2"),
  ...layer("40-typo", "match: {os: ubunut}", "locale: C"),
};

test("with no broker, it shows the matrix, the gaps and each image's documents", async () => {
  const { page, section, events, stderr } = await openReport(await folderOf(CATALOG));
  expect(stderr).toContain("without a diff");
  expect(await section(/Changes|Health/).count()).toBe(0);
  const marks = await page
    .locator("tbody tr")
    .evaluateAll((rows) =>
      rows.map((row) =>
        [...row.cells].map(
          (cell) => cell.querySelector("code")?.textContent ?? cell.firstChild?.ariaLabel ?? "",
        ),
      ),
    );
  expect(marks).toEqual([
    ["10-zone", "Always", "Always", ""],
    ["20-eu", "With labels", "", ""],
    ["30-login", "", "Registered instances only", ""],
  ]);
  expect(await section("match no image").getByRole("listitem").allInnerTexts()).toEqual([
    "40-typo os=ubunut",
  ]);
  expect(await section("get nothing").getByRole("listitem").allInnerTexts()).toEqual([
    "bsd no layer matches it",
  ]);

  const documents = () => section("Rendered documents").innerText();
  expect(await documents()).not.toContain("timezone");
  await page.getByRole("link", { name: "d12" }).press("Enter");
  await expect.poll(documents).toContain("timezone: UTC");
  await page.getByText("What differs with region=eu").press("Enter");
  await expect.poll(documents).toContain("timezone: CET");
  expect(events).toEqual([]);
});

test("an image that gets layers only by label, by row or as an instance does not get nothing", async () => {
  const { page, section } = await openReport(
    await folderOf({
      "images.yaml": "[{name: a, os: a}, {name: b, os: b}, {name: c, os: c}, {name: d, os: d}]",
      "values.yaml": "region: {eu: {}, us: {}}",
      ...layer("label", "match: {os: a, labels: {tier: gold}}", "locale: C"),
      ...layer("row", "match: {os: b}\neach: region", "locale: C"),
      ...layer("instance", "match: {os: c}\nprivate: true", "locale: C"),
    }),
  );
  expect(await section("get nothing").locator("li code").allInnerTexts()).toEqual(["d"]);
  expect(await page.getByRole("link", { name: "1 Images that get nothing" }).count()).toBe(1);
});

test("the matrix of 12 images fits a laptop's screen, whatever their names", async () => {
  const names = [
    ...["ubuntu-22.04", "ubuntu-24.04-minimal-arm64", "debian-12", "debian-13", "almalinux-9"],
    ...["almalinux-10", "rocky-9", "centos-stream-10", "opensuse-leap-15.6", "fedora-coreos"],
    ...["flatcar", "Ubuntu_24.04_LTS_x86_64_GenericCloud_20270101"],
  ];
  const regions = Array.from({ length: 30 }, (_, index) => `europe-west-${index}`);
  const { page } = await openReport(
    await folderOf({
      "images.yaml": JSON.stringify(names.map((name, index) => ({ name, os: `os${index}` }))),
      ...layer("10-time", `description: ${"Sets the time servers. ".repeat(8)}`, "locale: C"),
      ...layer(`20-${"long".repeat(15)}`, `match: {labels: {region: [${regions}]}}`, "locale: C"),
    }),
    // A scroll bar takes up to 17 of the 1366 pixels, and a headless browser draws none.
    { viewport: { width: 1366 - 17, height: 768 } },
  );
  const box = page.getByRole("region", { name: "Images and layers" });
  expect(await box.getByRole("link").allInnerTexts()).toEqual(names);
  expect(await box.evaluate((it) => it.scrollWidth - it.clientWidth)).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(1366 - 17);
});

test("catalog text stays text, wherever it appears", async () => {
  const markup = `a"'><img src=x><script>&amp;`;
  const text = JSON.stringify(markup);
  await using broker = await startBroker();
  const folder = await folderOf({
    "images.yaml": `[{name: ${text}, os: debian}, {name: ${JSON.stringify(`2${markup}`)}, os: bsd}]`,
    ...layer(
      markup,
      `description: ${text}\nmatch: {os: debian, labels: {a: ${text}}}`,
      `final_message: ${text}`,
    ),
    ...layer(`2${markup}`, `match: {os: other, labels: {a: ${text}}}`, "{}"),
    [`${markup}/${markup}`]: `#!/bin/sh\n# </pre>${markup}\n`,
  });
  const { page, section, events } = await openReport(folder, { cli: broker.cli });
  expect(await page.locator("img, script").count()).toBe(0);
  for (const name of [
    "Images and layers",
    "Changes",
    "match no image",
    "get nothing",
    "Rendered documents",
  ]) {
    expect(await section(name).textContent()).toContain(markup);
  }
  expect(events).toEqual([]);
});

test("it shows each channel's health by image, and a guest's text stays text", async () => {
  await using broker = await startBroker();
  await broker.publish(CATALOG);
  await broker.publish(CATALOG, "canary");
  await boot(broker, "a", failedAt("platform", HOSTILE_STEP));
  await boot(broker, "b", READY, { selector: { os: "ubuntu" } });
  const { page, section, events } = await openReport(await folderOf(CATALOG), { cli: broker.cli });
  const card = section("Health").locator("details", { hasText: "stable serves" });
  expect(await card.locator("tbody tr").allInnerTexts()).toEqual([
    "debian 12\t0\t0\t1\t0",
    "ubuntu\t1\t0\t0\t0",
  ]);
  expect(JSON.parse(await card.locator("li code").textContent())).toBe(HOSTILE_STEP);
  expectInert(await card.locator("li").textContent());
  expect(await page.getByRole("link", { name: "1 Platform failures" }).count()).toBe(1);
  expect([await page.locator("img, script").count(), events]).toEqual([0, []]);
});

test.each(["light", "dark"])(
  "in %s colours, it fits a phone and all text has a contrast of 4.5",
  async (colorScheme) => {
    await using broker = await startBroker();
    await broker.publish({ ...CATALOG, ...layer("10-zone", "", `timezone: ${"long".repeat(60)}`) });
    await boot(broker, "a", failedAt("platform", "long".repeat(128)));
    const viewport = { width: 360, height: 700 };
    const { page } = await openReport(await folderOf(CATALOG), {
      cli: broker.cli,
      colorScheme,
      viewport,
    });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    const pairs = await page.locator("body *").evaluateAll((elements) =>
      elements.map((element) => {
        let under = element;
        while (getComputedStyle(under).backgroundColor === "rgba(0, 0, 0, 0)")
          under = under.parentElement;
        return [getComputedStyle(element).color, getComputedStyle(under).backgroundColor];
      }),
    );
    expect(Math.min(...pairs.map(contrast))).toBeGreaterThanOrEqual(4.5);
  },
);

// SCREENSHOT=docs/report.png keeps the picture.
test("a change to the starter catalog shows as removed and added lines", async () => {
  await using broker = await startBroker();
  const folder = await scratchFolder("starter");
  await cp(join(ROOT, "infra/catalog"), folder, { recursive: true });
  const motd = (line) =>
    layer(
      "50-motd",
      "description: Say where to get help\nmatch: {os: [debian, ubuntu]}",
      `write_files:\n- path: /etc/motd\n  content: |\n    Example Cloud\n    ${line}`,
    );
  await writeFiles(folder, motd("Help: example.com/support"));
  await broker.cli(["publish", folder]);
  await writeFiles(folder, motd("Help: help.example.com"));
  const { page } = await openReport(folder, { cli: broker.cli });
  expect(await page.getByRole("deletion").innerText()).toMatch(/^- +Help: example.com\/support$/);
  expect(await page.getByRole("insertion").innerText()).toMatch(/^\+ +Help: help.example.com$/);
  if (process.env.SCREENSHOT)
    await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });
});

/** WCAG's ratio, for two colours as the browser computes them. */
function contrast(colours) {
  const luminances = colours.map((colour) => {
    const [red, green, blue] = colour
      .match(/\d+/g)
      .map((byte) => byte / 255)
      .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  });
  return Math.max(...luminances) / Math.min(...luminances);
}
