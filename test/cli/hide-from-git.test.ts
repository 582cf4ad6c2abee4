import { existsSync } from "node:fs";
import { readFile, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeSecretFile } from "../../infra/cli/output-file.ts";
import { startBroker } from "../support/broker.ts";
import { folderOf, marked } from "../support/catalog.ts";
import { script, writeFiles } from "../support/files.ts";
import { git, repositoryOf, staged } from "../support/git.ts";
import { bootseal, CLI, start } from "../support/process.ts";
import { refused } from "../support/refusal.ts";

const keysInit = (cwd, options = [], env = {}) =>
  bootseal(["keys", "init", "--issuer", "test", ...options], { cwd, env });

describe.each([
  ["in a repository", repositoryOf],
  ["before git init", folderOf],
])("%s", (_when, folderWith) => {
  test.each([
    [[], { "keys/.gitignore": "*.bak" }, ["keys/trust.json"]],
    [
      ["--dir", "."],
      { ".gitignore": "\ufeff*.bak\r\n", "broker/a.md": "" },
      ["broker/a.md", "trust.json"],
    ],
    [["--offline", "stick"], { "stick/a.md": "" }, ["keys/trust.json", "stick/a.md"]],
    [["--offline", "."], {}, ["keys/trust.json"]],
  ])("keys made with %j beside %j stay out of git", async (options, files, visible) => {
    const cwd = await folderWith(files);
    expect((await keysInit(cwd, options)).code).toBe(0);
    expect((await bootseal(["keys", "replace-root", ...options], { cwd })).code).toBe(0);
    expect(await staged(cwd)).toEqual(visible);
    for (const [path, text] of Object.entries(files))
      expect((await readFile(join(cwd, path), "utf8")).startsWith(text)).toBe(true);
  });

  test.each(["state", "."])(
    "serve --state %s, which exists, shows git no secret",
    async (state) => {
      const cwd = await folderWith({ "state/a.md": "" });
      const command = [...CLI, "serve", "--port", "0", "--state", state];
      await (await start(command, /Listening/, { cwd })).stop();
      // An earlier release left keys in such a folder with neither of these files.
      for (const name of [".gitignore", "broker/.lock"]) await rm(join(cwd, state, name));
      await using _server = await start(command, /Listening/, { cwd });
      expect(await staged(cwd)).toEqual(["state/a.md", join(state, "trust.json")]);
    },
  );

  test("a database, an export, a seed disk and a private report stay out of git", async () => {
    const cwd = await folderWith({ ".gitignore": "*.bak\n" });
    await using broker = await startBroker({ settings: { BOOTSEAL_DATABASE: join(cwd, "data") } });
    await broker.publish(marked("a"));
    await broker.register("web");
    const catalog = await folderOf(marked("a"));
    const tools = await folderOf({ xorriso: script("") });
    for (const command of [
      ["export", "backups/today"],
      ["seed-disk", "web", "--out", "web.iso"],
      ["report", catalog, "--private", "--out", "private.html"],
      ["report", catalog, "--out", "public.html"],
    ]) {
      const env = { PATH: `${tools}:${process.env.PATH}` };
      expect((await broker.cli(command, { cwd, env })).code).toBe(0);
    }
    expect(existsSync(join(cwd, "data-wal"))).toBe(true);
    expect(await staged(cwd)).toEqual(["public.html"]);
  });

  test.each(["a", "#a", "!a", "[a]", "*", "a ", "a\\b", ":a", "-a", "é", "a\nb"])(
    "a secret named %j is hidden, with its draft and nothing else",
    async (name) => {
      const cwd = await folderWith({ b: "", "sub/a": "" });
      async function* content() {
        yield Buffer.from("secret");
        expect(await staged(cwd)).toEqual(["b", "sub/a"]);
      }
      await writeSecretFile(join(cwd, name), content());
      const lines = await readFile(join(cwd, ".gitignore"), "utf8");
      await writeSecretFile(join(cwd, name), "again");
      expect(await staged(cwd)).toEqual(["b", "sub/a"]);
      expect(await readFile(join(cwd, ".gitignore"), "utf8")).toBe(lines);
    },
  );
});

test("any keys command hides the secrets of a folder that git can see", async () => {
  const cwd = await repositoryOf();
  await keysInit(cwd);
  await rm(join(cwd, "keys/.gitignore"));
  await bootseal(["keys", "token", "ci", "--scopes", "read"], { cwd });
  expect(await staged(cwd)).toEqual(["keys/trust.json"]);
});

test("a secret that git tracks is an error, and is left as it was", async () => {
  const cwd = await repositoryOf();
  await keysInit(cwd);
  await git(cwd, "add", "--force", "keys/broker/node.env");
  expect(await bootseal(["keys", "rotate"], { cwd })).toMatchObject(
    refused("git tracks keys/broker/node.env"),
  );
  expect(await git(cwd, "diff")).toBe("");
});

test.each([".gitignore", "keys/.gitignore"])(
  "a ! line in %s is an error, before any key is made",
  async (path) => {
    const cwd = await repositoryOf({ [path]: "*.bak\n!admin-token\n" });
    expect(await keysInit(cwd)).toMatchObject(refused(`!admin-token at ${path}:2`));
    expect(existsSync(join(cwd, "keys/offline/root-key.json"))).toBe(false);
    await writeFiles(cwd, { [path]: "" });
    expect((await keysInit(cwd)).code).toBe(0);
    expect(await staged(cwd)).toEqual(["keys/trust.json"]);
  },
);

test("a .gitignore that is a link, which git does not read, is an error", async () => {
  const cwd = await repositoryOf({ lines: "" });
  await symlink("lines", join(cwd, ".gitignore"));
  await expect(writeSecretFile(join(cwd, "a"), "secret")).rejects.toThrow("cannot add to");
  expect(await readFile(join(cwd, "lines"), "utf8")).toBe("");
});

test.each([{ PATH: "/nonexistent" }, { GIT_DIR: ".git", GIT_INDEX_FILE: ".git/index" }])(
  "keys are hidden with %j",
  async (env) => {
    const cwd = await repositoryOf();
    expect((await keysInit(cwd, [], env)).code).toBe(0);
    expect(await staged(cwd)).toEqual(["keys/trust.json"]);
  },
);

test("keys are hidden by a user who may not run what the PATH leads to", async () => {
  const cwd = await repositoryOf();
  // Root may enter any folder, but gets the same error from a file that is not executable.
  expect((await keysInit(cwd, [], { PATH: await folderOf({ git: "" }) })).code).toBe(0);
  expect(await staged(cwd)).toEqual(["keys/trust.json"]);
});

test("init adds its lines to a repository's own .gitignore", async () => {
  const cwd = await repositoryOf({ ".gitignore": "*.bak" });
  await bootseal(["init"], { cwd });
  const hidden = ["a.bak", "a.export", "bootseal.db-wal", ".wrangler/state", "node_modules/a"];
  await writeFiles(cwd, Object.fromEntries(hidden.map((path) => [path, ""])));
  const visible = await staged(cwd);
  expect(visible).toContain("catalog/images.yaml");
  expect(visible.filter((path) => hidden.includes(path))).toEqual([]);
});
