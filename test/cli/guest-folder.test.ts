import { chmod, readdir, readlink, rm, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { AS_WEB, setUpFetching, USER_DATA } from "../support/guest-fetch.ts";

const { broker, createGuest } = await setUpFetching();
const AS_BARE = ["--token-file", "bare.token"];
const MINE = { "meta-data": "my id", "network-config": "my network", "user-data": "my data" };

async function contentsOf(guest) {
  const names = await readdir(guest.out);
  const plain = (name) => name.replace(/\.\d+\.bak$/, ".bak");
  return Object.fromEntries(
    await Promise.all(names.map(async (name) => [plain(name), await guest.read(name)])),
  );
}

describe("the folder", () => {
  test("keeps no part of an earlier fetch", async () => {
    const guest = await createGuest();
    await guest.fetch(AS_WEB);
    await guest.fetch(AS_BARE);
    expect(await readdir(guest.out)).toEqual(["meta-data", "user-data", "vendor-data"]);
    expect(await guest.read("user-data")).toBe("");
    await guest.fetch();
    expect(await readdir(guest.out)).toEqual(["vendor-data"]);
  });

  test("is left alone by a fetch that brings the same files, unless one is no longer private", async () => {
    const guest = await createGuest();
    const path = join(guest.out, "user-data");
    await guest.fetch(AS_WEB);
    const { ino, ctimeMs } = await stat(path);
    expect((await guest.fetch(AS_WEB)).code).toBe(0);
    expect(await stat(path)).toMatchObject({ ino, ctimeMs });
    await chmod(path, 0o644);
    await guest.fetch(AS_WEB);
    expect((await stat(path)).mode & 0o777).toBe(0o600);
  });

  test("keeps the user's files beside an image's vendor-data, even where an instance's once were", async () => {
    const guest = await createGuest();
    await guest.fetch(AS_WEB);
    await writeFiles(guest.out, { ...MINE, notes: "mine" });
    expect((await guest.fetch()).code).toBe(0);
    expect(await contentsOf(guest)).toEqual({
      ...MINE,
      notes: "mine",
      "vendor-data": expect.any(String),
    });
  });

  test("sets the user's files aside for a whole seed, even one that has no network-config", async () => {
    const guest = await createGuest();
    await writeFiles(guest.out, { ...MINE, "vendor-data": "my vendor" });
    const { code, stderr } = await guest.fetch(AS_BARE);
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/user-data.\d+.bak\n.*network-config.\d+.bak/),
    ]);
    await guest.fetch(AS_BARE);
    expect(await contentsOf(guest)).toEqual({
      "meta-data": expect.stringContaining("bare"),
      "meta-data.bak": "my id",
      "network-config.bak": "my network",
      "user-data": "",
      "user-data.bak": "my data",
      "vendor-data": expect.not.stringContaining("my vendor"),
      "vendor-data.bak": "my vendor",
    });
  });

  test("leaves no other instance's network-config in force when the state is lost", async () => {
    const guest = await createGuest();
    await guest.fetch(AS_WEB);
    await rm(join(guest.folder, "bootseal"), { recursive: true });
    expect((await guest.fetch(AS_BARE)).code).toBe(0);
    const contents = await contentsOf(guest);
    expect(contents).not.toHaveProperty("network-config");
    expect(contents["network-config.bak"]).toBe("version: 2\n");
  });

  test("keeps the user's files that once matched an instance's", async () => {
    const guest = await createGuest();
    await writeFiles(guest.out, { "network-config": "version: 2\n" });
    await writeFile(join(guest.out, "user-data"), USER_DATA);
    const mine = await contentsOf(guest);
    for (const args of [AS_WEB, AS_WEB, []]) expect((await guest.fetch(args)).code).toBe(0);
    expect(await contentsOf(guest)).toEqual({ ...mine, "vendor-data": expect.any(String) });
  });

  test("keeps the user's link, and what it leads to", async () => {
    const guest = await createGuest();
    await writeFiles(guest.out, { target: "mine" });
    await symlink("target", join(guest.out, "user-data"));
    await guest.fetch(AS_BARE);
    const aside = (await readdir(guest.out)).find((name) => name.endsWith(".bak"));
    expect([await readlink(join(guest.out, aside)), await guest.read("target")]).toEqual([
      "target",
      "mine",
    ]);
  });

  test.each(["true", "{", "[1]"])(
    "loses nothing when the note of what was written is %s",
    async (content) => {
      const guest = await createGuest();
      await guest.fetch(AS_WEB);
      const notes = join(guest.folder, "bootseal/folders");
      await writeFiles(notes, { [(await readdir(notes))[0]]: content });
      const before = await contentsOf(guest);
      expect((await guest.fetch()).code).toBe(0);
      expect(await contentsOf(guest)).toMatchObject({
        ...before,
        "vendor-data": expect.any(String),
      });
    },
  );

  test("gets the files of a changed record in place of the old ones", async () => {
    const guest = await createGuest();
    const { token } = await broker.register("changing", {
      delivery: "token",
      userData: btoa("one"),
    });
    await writeFiles(guest.folder, { token });
    await guest.fetch(["--token-file", "token"]);
    // Long enough to be decrypted in many pieces.
    const userData = "two".repeat(300_000);
    await broker.register("changing", { delivery: "token", userData: btoa(userData) });
    await guest.fetch(["--token-file", "token"]);
    expect(await readdir(guest.out)).toEqual(["meta-data", "user-data", "vendor-data"]);
    expect(await guest.read("user-data")).toBe(userData);
  });

  test("also holds the agent's state, for a user who has no state folder", async () => {
    const guest = await createGuest();
    await writeFiles(guest.folder, { bootseal: "in the way" });
    expect((await guest.fetch()).code).toBe(0);
    expect(await readdir(join(guest.out, ".bootseal/keysets"))).toHaveLength(1);
  });

  test("is left as it was when one file cannot be written", async () => {
    const guest = await createGuest();
    await writeFiles(guest.out, { "vendor-data": "old", "meta-data/inside": "" });
    expect(await guest.fetch(AS_WEB)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("meta-data is a folder"),
    });
    expect(await readdir(guest.out)).toEqual(["meta-data", "vendor-data"]);
    expect(await guest.read("vendor-data")).toBe("old");
  });
});
