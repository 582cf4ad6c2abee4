import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { folderOf } from "./catalog.ts";
import { addSystem, CLOUD_INIT, installGuest } from "./guest-image.ts";
import { makeKeys } from "./keys.ts";

export const BROKER = "https://boot.example.com";
export const BESIDE = ["--mode", "beside"];
export const DATASOURCE = ["--mode", "datasource", "--token-smbios", "oem"];
export const keys = await makeKeys();

/** An image's root folder with these files, a shell and Node's libraries. */
export async function createRoot(files = CLOUD_INIT) {
  const folder = await folderOf(files);
  const libraries = await addSystem(folder);
  return {
    folder,
    library: (name) => libraries.find((path) => path.includes(name)),
    read: (path) => readFile(join(folder, path), "utf8"),
    install: (args, options?) => installGuest(folder, BROKER, keys, args, options),
  };
}

/** The install must fail for this reason, before it has written the settings. */
export async function expectRefusal(root, args, reason, options?) {
  await expect(root.install(args, options)).rejects.toThrow(reason);
  expect(existsSync(join(root.folder, "etc/bootseal"))).toBe(false);
}

/** Turns a program for x86_64 into one for aarch64, or back. Both are Latin-1 text. */
export const otherMachine = (elf) =>
  `${elf.slice(0, 18)}${elf[18] === "\x3e" ? "\xb7" : "\x3e"}${elf.slice(19)}`;
