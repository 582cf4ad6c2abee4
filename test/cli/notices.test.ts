import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { unzipSync } from "fflate";
import { describe, expect, test } from "vitest";
import { BUNDLES } from "../../infra/build/bundles.ts";
import { bundledPackages, noticesFor } from "../../infra/build/notices.ts";
import lock from "../../package-lock.json";
import { folderOf } from "../support/catalog.ts";
import { ROOT, run } from "../support/process.ts";
import { makeProject, vendoredCli } from "../support/project.ts";

const FILES = ["LICENSE.txt", "THIRD-PARTY-NOTICES.txt"];
const read = (...path) => readFile(join(...path), "utf8");

describe.each(Object.entries(BUNDLES))("%s", async (outdir, options) => {
  const settings = { outdir, absWorkingDir: ROOT, metafile: true, write: false };
  const folders = bundledPackages((await build({ ...options, ...settings })).metafile);

  test("it ships Bootseal's licence, and names each package in it", async () => {
    expect(await read(ROOT, outdir, "LICENSE.txt")).toBe(await read(ROOT, "LICENSE"));
    const notices = await read(ROOT, outdir, "THIRD-PARTY-NOTICES.txt");
    expect(notices.match(/(?<=^={80}\n)\S+ \S+(?=\n={80}$)/gm) ?? []).toEqual(
      folders.map((it) => `${it.split("node_modules/").at(-1)} ${lock.packages[it].version}`),
    );
    expect(folders).toContain("node_modules/jose");
  });

  test("npm audit --omit=dev sees every package in it", () => {
    expect(folders.filter((it) => lock.packages[it].dev)).toEqual([]);
  });
});

test("a project's copy and its Azure zip carry the licences", async () => {
  const cwd = await makeProject();
  await run([...vendoredCli(cwd), "azure-zip"], { cwd });
  const zip = unzipSync(await readFile(join(cwd, "bootseal-azure.zip")));
  for (const name of FILES) {
    expect(Buffer.from(zip[name]).toString()).toBe(await read(ROOT, "dist/azure", name));
    for (const folder of Object.keys(BUNDLES).filter((it) => it !== "dist/library"))
      expect(await read(cwd, "vendor/bootseal", folder, name)).toBe(await read(ROOT, folder, name));
  }
});

const noticeOf = async (manifest, files = {}) => {
  const json = JSON.stringify({ name: "sample", version: "1.2.3", ...manifest });
  return noticesFor([await folderOf({ "package.json": json, ...files })]);
};

test("a package's licence and NOTICE files are passed on", async () => {
  const notice = await noticeOf({}, { "licence.md": "The terms.", NOTICE: "The credit." });
  expect(notice).toMatch(/sample 1\.2\.3\n.*The terms\.\n\nThe credit\./s);
});

test("a package that only declares MIT gets its author and the standard terms", async () => {
  const notice = await noticeOf({ license: "MIT", author: { name: "A. Writer" } });
  expect(notice).toMatch(/A\. Writer.*Permission is hereby granted/s);
});

test.each([
  ["no licence", {}, {}],
  ["an empty licence file", {}, { LICENSE: "\n" }],
  ["only a NOTICE file", {}, { NOTICE: "The credit." }],
  ["only the name of another licence", { license: "GPL-3.0", author: "A. Writer" }, {}],
])("a package with %s stops the build", async (_, manifest, files) => {
  await expect(noticeOf(manifest, files)).rejects.toThrow("sample 1.2.3 has no licence file");
});
