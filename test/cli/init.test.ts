import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { optionalDependencies as pinnedNode } from "../../infra/build/pinned-node/package.json";
import { folderOf } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { staged } from "../support/git.ts";
import { bootseal, run } from "../support/process.ts";
import { makeProject, vendoredCli } from "../support/project.ts";

test("a clone of a new project checks its catalog with nothing installed, and holds no secret", async () => {
  const cwd = await folderOf({ ".gitignore": "dist/\n" });
  await bootseal(["init"], { cwd });
  await bootseal(["keys", "init", "--issuer", "test"], { cwd });
  const git = (...args) =>
    run(["git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd });
  await git("init");
  await git("add", ".");
  await git("commit", "--no-gpg-sign", "-m", "Begin");
  await git("clone", ".", "clone");
  const clone = join(cwd, "clone");
  expect(
    (await run(["npm", "run", "-s", "bootseal", "--", "check", "catalog"], { cwd: clone })).code,
  ).toBe(0);
  expect(await readdir(join(clone, "keys"))).toEqual([".gitignore", "trust.json"]);
});

test("nothing in a new project fetches Bootseal by name", async () => {
  const project = await makeProject();
  const { dependencies, devDependencies } = JSON.parse(
    await readFile(join(project, "package.json"), "utf8"),
  );
  expect(dependencies).toEqual({ bootseal: "file:vendor/bootseal" });
  expect(Object.keys(devDependencies)).toEqual(["@types/node", "wrangler"]);
  const pattern = "(npx|npm (i|install|exec|add))( +-[^ ]+)* +bootseal(@| |$)";
  const search = await run(["grep", "-rEn", "--exclude-dir=dist", pattern, "."], { cwd: project });
  expect(search).toMatchObject({ code: 1, stdout: "" });
});

test("init overwrites nothing, and says what it kept", async () => {
  const cwd = await folderOf({ "README.md": "mine", "wrangler.toml": "mine" });
  const { code, stderr } = await bootseal(["init"], { cwd });
  expect(code).toBe(0);
  expect(stderr).toContain("Kept your README.md.\nKept your wrangler.toml.");
  expect(await readFile(join(cwd, "wrangler.toml"), "utf8")).toBe("mine");
  expect(await bootseal(["init"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("catalog exists"),
  });
});

test("a package.json that exists gains what it lacks, and keeps all of its own", async () => {
  const own = {
    name: "site",
    scripts: { bootseal: "mine", test: "true" },
    dependencies: { wrangler: "4.0.0" },
  };
  const cwd = await folderOf({ "package.json": `\ufeff${JSON.stringify(own)}\r\n` });
  expect((await bootseal(["init"], { cwd })).stderr).toContain("entries to your package.json");
  const manifest = JSON.parse(await readFile(join(cwd, "package.json"), "utf8"));
  expect(manifest).toMatchObject({ ...own, optionalDependencies: pinnedNode });
  expect(Object.keys(manifest)[0]).toBe("name");
  expect(manifest).not.toHaveProperty("type");
  expect(manifest).not.toHaveProperty("devDependencies.wrangler");
  expect((await bootseal(["init", "--upgrade"], { cwd })).stderr).not.toContain("package.json");
});

test("a package.json with no name gets one, so that every clone has the same lock file", async () => {
  const cwd = await folderOf({ "package.json": '{ "private": true }' });
  await bootseal(["init"], { cwd });
  const { name } = JSON.parse(await readFile(join(cwd, "package.json"), "utf8"));
  expect(name).toBe("first-boot-data");
});

test.each(["{", "[]", '{ "scripts": [] }'])(
  "a package.json of %s is refused before anything is made",
  async (text) => {
    const cwd = await folderOf({ "package.json": text });
    expect(await bootseal(["init"], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("package.json is not valid"),
    });
    expect(await readdir(cwd)).toEqual(["package.json"]);
  },
);

test("with --from, images get that vendor-data alone, once the layer is opened as init says", async () => {
  const cwd = await folderOf({ good: "#cloud-config\ntimezone: Europe/Paris\n", bad: "" });
  const { code, stderr } = await bootseal(["init", "--from", "good"], { cwd });
  expect(code).toBe(0);
  const render = () => bootseal(["render", "--catalog", "catalog", "--os", "debian"], { cwd });
  expect((await render()).stdout).not.toContain("Europe/Paris");

  const [, line, file] = /remove "(.*)" from (.*)\.\n/.exec(stderr);
  await writeFile(join(cwd, file), (await readFile(join(cwd, file), "utf8")).replace(line, ""));
  const { stdout } = await render();
  expect(stdout).toContain("Europe/Paris");
  expect(stdout).not.toContain("ntp");

  expect((await bootseal(["init", "new", "--from", "bad"], { cwd })).code).toBe(1);
  expect(existsSync(join(cwd, "new"))).toBe(false);
});

test("an import that leaves out a part makes the rest, keeps that part, and fails", async () => {
  const include = "#include\nhttps://example.com/more";
  const cwd = await folderOf({ data: JSON.stringify(["#!/bin/sh\ntrue", include]) });
  const { code, stderr } = await bootseal(["init", "--from", "data"], { cwd });
  expect(code).toBe(1);
  expect(stderr).toMatch(/Left out part-002 .* download each document/);
  const layer = join(cwd, "catalog/50-imported");
  expect(await readdir(layer)).toEqual(["01-script.sh", "IMPORT.md", "layer.yaml"]);
  expect(await readFile(join(layer, "IMPORT.md"), "utf8")).toContain("https://example.com/more");
});

test("--upgrade replaces the project's copy of Bootseal, and keeps its settings", async () => {
  const project = await makeProject();
  await writeFile(vendoredCli(project)[1], "process.exit(9)");
  await writeFile(join(project, "wrangler.toml"), "mine");
  const changelog = join(project, "vendor/bootseal/CHANGELOG.md");
  expect(await bootseal(["init", project, "--upgrade"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(changelog),
  });
  expect(await readFile(changelog, "utf8")).toContain("Upgrading from");
  expect((await run([...vendoredCli(project), "--version"])).code).toBe(0);
  expect(await readFile(join(project, "wrangler.toml"), "utf8")).toBe("mine");
  expect((await bootseal(["init", await folderOf({}), "--upgrade"])).code).toBe(1);
});

test("--upgrade keeps what the user added or edited, and drops what is no longer shipped", async () => {
  const project = await makeProject();
  const copy = join(project, "vendor/bootseal");
  const read = (path) => readFile(join(copy, path), "utf8");
  const manifest = {
    ...JSON.parse(await read("files.json")),
    "docs/old.md": hash("sha256", "old"),
  };
  const added = {
    "notes.md": "mine",
    "dist/node/mine.js": "mine",
    "keys/offline/root-key.json": "mine",
  };
  await writeFiles(copy, {
    ...added,
    "wrangler.toml": "edited",
    "docs/old.md": "old",
    "files.json": JSON.stringify(manifest),
  });
  const { code, stderr } = await bootseal(["init", project, "--upgrade"]);
  expect(code).toBe(0);
  const aside = `wrangler.toml.${hash("sha256", "edited").slice(0, 8)}.orig`;
  for (const [path, text] of Object.entries({ ...added, [aside]: "edited" })) {
    expect(await read(path)).toBe(text);
    expect(stderr).toContain(`Kept ${join(copy, path)}`);
  }
  expect(await read("wrangler.toml")).not.toBe("edited");
  expect(existsSync(join(copy, "docs/old.md"))).toBe(false);
  expect(await readdir(join(project, "vendor"))).toEqual(["bootseal"]);
});

test("--upgrade says nothing of the packages that npm put inside the copy", async () => {
  const project = await makeProject();
  await writeFiles(project, { "vendor/bootseal/node_modules/zod/index.js": "npm's" });
  expect((await bootseal(["init", project, "--upgrade"])).stderr).not.toContain("Kept");
  expect((await staged(project)).filter((it) => it.includes("node_modules"))).toEqual([]);
});

test("--upgrade of a copy with no list of its files drops only old chunks", async () => {
  const project = await makeProject();
  const copy = join(project, "vendor/bootseal");
  await rm(join(copy, "files.json"));
  const files = { "docs/mine.md": "mine", "dist/cli/chunks/init-AAAAAAAA.js": "old" };
  await writeFiles(copy, files);
  expect((await bootseal(["init", project, "--upgrade"])).code).toBe(0);
  expect(Object.keys(files).map((path) => existsSync(join(copy, path)))).toEqual([true, false]);
});

test("a project's copy refuses to upgrade itself", async () => {
  const cwd = await makeProject();
  expect(await run([...vendoredCli(cwd), "init", "--upgrade"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot upgrade itself"),
  });
});
