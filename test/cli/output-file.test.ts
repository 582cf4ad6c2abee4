import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderOf, marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { refused } from "../support/refusal.ts";

const broker = await brokerForFile(marked("platform"));
await broker.register("web");
const catalog = await folderOf(marked("platform"));

test.each([
  ["report", [catalog]],
  ["seed-disk", ["web"]],
  ["azure-zip", []],
])("%s does not write over a file of another kind", async (command, args) => {
  const cwd = await folderOf({ "notes.txt": "my only copy" });
  expect(await broker.cli([command, ...args, "--out", "notes.txt"], { cwd })).toMatchObject(
    refused("notes.txt exists, and is no"),
  );
  expect(await readFile(join(cwd, "notes.txt"), "utf8")).toBe("my only copy");
});

test.each([
  ["report", [catalog]],
  ["azure-zip", []],
])("%s writes over an empty file, and then over its own", async (command, args) => {
  const cwd = await folderOf({ out: "" });
  const write = async () => (await broker.cli([command, ...args, "--out", "out"], { cwd })).code;
  expect([await write(), await write()]).toEqual([0, 0]);
});
