import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { folderOf } from "../support/catalog.ts";
import { layer } from "../support/layer.ts";
import { refused } from "../support/refusal.ts";

const catalog = (zone, password = "hunter1") => ({
  "images.yaml": "[{name: d12, os: debian, release: 12}, {name: u24, os: ubuntu, release: 24.04}]",
  ...layer("10-zone", "", `timezone: ${zone}`),
  ...layer("20-eu", "match: {labels: {region: eu}}", "timezone: CET"),
  ...layer("30-login", "private: true\nmatch: {os: debian}", `password: ${password}`),
});

test("a change is seen, tried on canary, promoted and rolled back", async () => {
  await using broker = await startBroker();
  const served = () => broker.text("/vendor-data?os=debian");
  const first = await broker.publish(catalog("UTC"));
  const folder = await folderOf(catalog("GMT"));

  const diff = await broker.cli(["diff", folder]);
  expect(diff.code).toBe(0);
  expect(diff.stdout).toContain("changes 1 layer, and what 2 of 2 images get");
  expect(diff.stdout).toContain(
    "For d12, u24 with any labels, except region=eu\n  settings changed (cloud-config)\n    @@\n    -timezone: UTC\n    +timezone: GMT\n",
  );

  const dry = await broker.cli(["publish", folder, "--dry-run"]);
  expect(dry.stdout).toContain("Layer 10-zone changed");
  expect((await broker.api("GET", "/v1/revisions")).body.revisions).toEqual([first]);

  const published = await broker.cli(["publish", folder, "--channel", "canary", "--json"]);
  const { revision } = JSON.parse(published.stdout);
  expect(published.stderr).toContain("There is no channel canary yet");
  for (const subject of [["--from", "canary"], [revision], [revision.slice(0, 12)]]) {
    expect((await broker.cli(["diff", ...subject])).stdout).toBe(diff.stdout);
  }
  expect(await served()).toContain("UTC");

  expect((await broker.cli(["promote", "--revision", first])).stderr).toContain(
    "canary has moved on",
  );
  expect((await broker.cli(["promote", "--revision", ""])).code).toBe(2);
  await broker.cli(["promote", "--revision", revision.slice(0, 12)]);
  expect(await served()).toContain("GMT");
  expect(await broker.cli(["diff", folder, "--exit-code"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^No change/),
  });

  await broker.cli(["rollback"]);
  expect(await served()).toContain("UTC");
  expect((await broker.cli(["diff", folder, "--exit-code"])).code).toBe(1);
  const { history } = JSON.parse((await broker.cli(["history", "--json"])).stdout);
  expect(history.map(({ action }) => action)).toEqual(["rollback", "promote", "publish"]);
});

test("private content prints only with --private, which needs the secrets scope", async () => {
  await using broker = await startBroker();
  await broker.publish(catalog("UTC"));
  const folder = await folderOf(catalog("UTC", "hunter2"));
  for (const args of [["diff"], ["diff", "--json"], ["publish", "--dry-run", "--json"]]) {
    const { stdout, stderr } = await broker.cli([...args, folder]);
    expect(stdout).toContain("30-login");
    expect(stdout + stderr).not.toContain("hunter");
  }
  const shown = await broker.cli(["diff", folder, "--private"]);
  expect(shown.stdout).toContain("For d12 with any labels (registered instances only)");
  expect(shown.stdout).toContain("+password: hunter2");
  const env = { BOOTSEAL_TOKEN: broker.keys.tokens.read };
  expect((await broker.cli(["diff", folder, "--private"], { env })).stderr).toContain(
    "secrets scope",
  );
});

test("a change to an invisible character shows, and cannot steer the terminal", async () => {
  await using broker = await startBroker();
  const script = (line) => ({ "10-a/layer.yaml": "", "10-a/a.sh": `#!/bin/sh\n${line}\n` });
  await broker.publish(script("echo a"));
  const { stdout } = await broker.cli(["diff", await folderOf(script("echo\u001b[2K\u202ea"))]);
  expect(stdout).toContain("No images.yaml lists any image");
  expect(stdout).toContain("+echo<U+001B>[2K<U+202E>a");
});

test("a revision that is unknown or named twice is refused", async () => {
  await using broker = await startBroker();
  expect((await broker.cli(["diff", "abcdef"])).stderr).toContain(
    'no revision on the broker starts with "abcdef"',
  );
  expect((await broker.cli(["diff", "abcdef", "--from", "canary"])).code).toBe(2);
});

test("publish replaces a revision that the store has damaged, where diff fails", async () => {
  await using broker = await startBroker();
  const revision = await broker.publish(catalog("UTC"));
  using database = new DatabaseSync(broker.database);
  database.prepare("UPDATE objects SET body = x'00' WHERE key = ?").run(`revisions/${revision}`);
  const folder = await folderOf(catalog("GMT"));
  expect((await broker.cli(["diff", folder])).code).toBe(1);
  expect((await broker.cli(["publish", folder])).stderr).toContain("There is no summary");
  expect(await broker.text("/vendor-data?os=debian")).toContain("GMT");
});

test("a report goes only to a regular file, and a refusal leaves no copy of its private content", async () => {
  await using broker = await startBroker();
  const folder = await folderOf(catalog("UTC"));
  const before = await readdir(folder);
  const result = await broker.cli([
    "report",
    folder,
    "--private",
    "--out",
    join(folder, "10-zone"),
  ]);
  expect(result).toMatchObject(refused("not a regular file", 2));
  expect(await readdir(folder)).toEqual(before);
});

test("promote replaces a channel that the store has damaged, and says what is lost", async () => {
  await using broker = await startBroker();
  await broker.publish(catalog("UTC"));
  await broker.publish(catalog("GMT"), "canary");
  using database = new DatabaseSync(broker.database);
  database.exec("UPDATE objects SET body = x'00' WHERE key = 'channels/stable'");
  expect(await broker.cli(["promote"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("starts a new history"),
  });
  expect(await broker.text("/vendor-data?os=debian")).toContain("GMT");
});
