import { existsSync } from "node:fs";
import { copyFile, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { NODE_PACKAGES } from "../../infra/cli/image/node-runtime.ts";
import lock from "../../package-lock.json";
import { folderOf } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import {
  BESIDE,
  BROKER,
  createRoot,
  DATASOURCE,
  expectRefusal,
  keys,
  otherMachine,
} from "../support/install-root.ts";
import { bootseal, run } from "../support/process.ts";

const rewrite = async (path, change) =>
  writeFile(path, change(await readFile(path, "latin1")), "latin1");

test("an image with no Node gets one that runs the agent, and the size is the true one", async () => {
  const root = await createRoot();
  const { files, bytes } = await root.install(DATASOURCE);
  const sizes = await Promise.all(
    Object.keys(files).map(async (path) => (await stat(join(root.folder, path))).size),
  );
  expect(bytes).toBe(sizes.reduce((sum, size) => sum + size));
  const agent = ["node", "bootseal-guest.mjs"].map((name) =>
    join(root.folder, "usr/lib/bootseal", name),
  );
  expect((await run([...agent, "--help"])).stdout).toContain("Usage: bootseal-guest");
  expect(JSON.parse(await root.read("/etc/bootseal/trust.json"))).toEqual(keys.trust);
});

test("an image gets the licences of the agent, of the packages in it, and of Node", async () => {
  const root = await createRoot();
  await root.install(BESIDE);
  expect(await root.read("/usr/lib/bootseal/LICENSE.txt")).toContain("Apache License");
  expect(await root.read("/usr/lib/bootseal/THIRD-PARTY-NOTICES.txt")).toMatch(/^jose \d/m);
  expect(await root.read("/usr/lib/bootseal/NODE-LICENSE.txt")).toMatch(/^Node.js is licensed/);
});

test("a given Node brings the licence beside it, and never another project's", async () => {
  const own = "Node.js is licensed for use as follows: this build's terms";
  const folder = await folderOf({ LICENSE: "Another project's terms", "bin/LICENSE": own });
  const node = join(folder, "bin/node");
  await copyFile(process.execPath, node);
  const root = await createRoot();
  await root.install([...BESIDE, "--node", node]);
  expect(await root.read("/usr/lib/bootseal/NODE-LICENSE.txt")).toBe(own);

  await rm(join(folder, "bin/LICENSE"));
  const target = ["--root", root.folder, "--url", BROKER, "--trust", keys.paths.trust];
  expect(await bootseal(["install-guest", ...target, ...BESIDE, "--node", node])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("lacks Node's licence"),
  });
  expect(existsSync(join(root.folder, "usr/lib/bootseal/NODE-LICENSE.txt"))).toBe(false);
});

test.each([
  ["no glibc", (root) => rm(root.library("ld-linux")), "as on musl"],
  ["no libstdc++", (root) => rm(root.library("libstdc++")), "libstdc++.so.6 is missing"],
  [
    "an old libstdc++",
    (root) =>
      rewrite(root.library("libstdc++"), (it) => it.replaceAll("GLIBCXX_3.4.21", "GLIBCXX_0.0.00")),
    "older than GLIBCXX_3.4.21",
  ],
  [
    "another architecture",
    (root) => rewrite(join(root.folder, "bin/sh"), otherMachine),
    "not a Linux program for",
  ],
])("a root with %s is refused", async (_, damage, reason) => {
  const root = await createRoot();
  await damage(root);
  await expectRefusal(root, [...BESIDE, "--node", process.execPath], reason);
});

test.each([
  [
    "too old",
    (it) => it.replaceAll(`node.js/v${process.versions.node.slice(0, 2)}`, "node.js/v22"),
    "it is Node 22",
  ],
  ["cut short", (it) => it.slice(0, 100_000), "/node: it is cut short"],
])("a Node that is %s is refused", async (_, change, reason) => {
  const node = join(await folderOf({}), "node");
  await copyFile(process.execPath, node);
  await rewrite(node, change);
  await expectRefusal(await createRoot(), [...BESIDE, "--node", node], reason);
});

test("a download that lacks its pinned hash is refused", async () => {
  const root = await createRoot();
  await rewrite(join(root.folder, "bin/sh"), otherMachine);
  const bin = await folderOf({});
  const content =
    '#!/bin/sh\nfor last; do :; done\necho other >"$last/$(echo "$2" | tr @ -).tgz"\n';
  await writeFiles(bin, { npm: { content, mode: 0o755 } });
  await expectRefusal(root, BESIDE, "does not have its pinned hash", {
    env: { PATH: `${bin}:${process.env.PATH}` },
  });
});

test("the pinned hashes are those of package-lock.json", () => {
  for (const { name, integrity } of Object.values(NODE_PACKAGES)) {
    expect(integrity).toBe(lock.packages[`node_modules/${name}`].integrity);
  }
});
