import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cloudConfig, folderOf, marked } from "../support/catalog.ts";
import { bootseal, ROOT, run } from "../support/process.ts";

const STARTER = join(ROOT, "infra/catalog");

test("check prints file, line and fix, says which validators ran, and exits 1", async () => {
  const folder = await folderOf({ "a/layer.yaml": "", "a/a.yaml": cloudConfig("\nruncmds: []") });
  const { code, stdout } = await bootseal(["check", folder]);
  expect(code).toBe(1);
  expect(stdout).toContain(
    `${folder}/a/a.yaml:3: error: unknown key "runcmds" in cloud-config\n  fix: did you mean "runcmd"?`,
  );
  const good = await bootseal(["check", STARTER], { env: { PATH: "" } });
  expect(good).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("ignition-validate: not run (not installed)"),
  });
});

test("a warning fails only a strict check", async () => {
  const folder = await folderOf({ "a/layer.yaml": "", "a/a.sh": "#!/bin/sh\nreboot\n" });
  expect([
    (await bootseal(["check", folder])).code,
    (await bootseal(["check", folder, "--strict"])).code,
  ]).toEqual([0, 1]);
});

test("a link cannot bring in a file from outside the catalog, and a pipe cannot hang the check", async () => {
  const outside = await folderOf({ "secret.sh": "#!/bin/sh\n", "layer.yaml": "" });
  const folder = await folderOf({
    ...marked("a"),
    "b/layer.yaml": "",
    ".git/hook.sh": "#!/bin/sh\n",
  });
  const links = {
    "b/inside.yaml": "../10-mark/mark.yaml",
    "b/file.sh": join(outside, "secret.sh"),
    folder: outside,
    "b/hidden.sh": "../.git/hook.sh",
    "b/loop": "loop",
  };
  for (const [path, target] of Object.entries(links)) await symlink(target, join(folder, path));
  await run(["mkfifo", join(folder, "b/pipe")]);
  const { ok, problems } = JSON.parse((await bootseal(["check", folder, "--json"])).stdout);
  expect([ok, ...problems.map(({ file }) => file).sort()]).toEqual([
    false,
    "b/file.sh",
    "b/hidden.sh",
    "b/loop",
    "b/pipe",
    "folder",
  ]);
});

test.each([
  [
    ["--os", "ubuntu", "--release", "24.04"],
    ["10-time", "20-mirror-ubuntu"],
  ],
  [
    ["--os", "debian", "--release", "13"],
    ["10-time", "20-mirror-debian"],
  ],
  [
    ["--os", "rocky", "--release", "9.6"],
    ["10-time", "20-mirror-rhel"],
  ],
  [["--os", "fedora", "--variant", "coreos"], ["10-time-coreos"]],
  [["--os", "flatcar"], ["10-time-flatcar"]],
])("the starter catalog covers %j", async (selector, own) => {
  const args = [
    "explain",
    "--catalog",
    STARTER,
    "--json",
    "--arch",
    "amd64",
    "--label",
    "region=eu-west",
    ...selector,
  ];
  const { layers } = JSON.parse((await bootseal(args)).stdout);
  expect(layers.filter(({ applies }) => applies).map(({ name }) => name)).toEqual([
    ...own,
    "30-disks",
    "40-serial-console",
  ]);
});

test("render leaves out private layers unless asked", async () => {
  const folder = await folderOf({
    "a/layer.yaml": "private: true",
    "a/a.yaml": cloudConfig("password: hunter2"),
  });
  const render = async (...flags) =>
    (await bootseal(["render", "--catalog", folder, "--os", "a", ...flags])).stdout;
  expect([
    (await render()).includes("hunter2"),
    (await render("--private")).includes("hunter2"),
  ]).toEqual([false, true]);
});
