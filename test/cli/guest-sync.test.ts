import { existsSync } from "node:fs";
import {
  appendFile,
  chmod,
  chown,
  link,
  lstat,
  readdir,
  rename,
  rm,
  stat,
  symlink,
  truncate,
  writeFile,
} from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { down, honest, httpReply, raw, reencrypting, tampering } from "../support/guest-proxy.ts";
import { AGENT, outputOf, run } from "../support/process.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";
import { createSyncingGuest, KEY_FILE, OPS } from "../support/syncing-guest.ts";

const [A, B, C] = ["a", "b", "c"].map((it) => ed25519Key(it));
const [SECOND_HASH, TENANT_HASH] = ["secondxx", "tenantxx"].map((salt) =>
  PASSWORD_HASH.replace("saltsalt", salt),
);
const RECORD = { sshKeys: [A], admin: { name: "ops", passwordHash: PASSWORD_HASH } };
const CHANGE = { sshKeys: [B], admin: { passwordHash: SECOND_HASH } };
const SSH_FOLDER = "/mnt/ops/.ssh";
const MANAGED = "/var/lib/bootseal/managed.json";

const broker = await brokerForFile(marked("base"));
const proxy = await proxyForFile(broker);
const other = await broker.register("other", { delivery: "token", sshKeys: [C] });
let count = 0;
const createGuest = (record = RECORD, keyFile?) =>
  createSyncingGuest(proxy, `vm-${++count}`, record, keyFile);

async function syncTo(guest, patch) {
  await guest.update(patch);
  expect(await guest.sync()).toMatchObject({ code: 0, stdout: "", stderr: "" });
}

const failure = (reason, code = 1) => ({ code, stderr: expect.stringContaining(reason) });

// Each guest has a mount namespace and a second user, which need root.
describe.runIf((await run(["unshare", "--mount", "true"])).code === 0)("sync", () => {
  test("keys come and go with the record, those of the first boot included", async () => {
    const guest = await createGuest();
    const restricted = `from="10.0.0.0/8",command="echo  hi" ${C}`;
    await syncTo(guest, { sshKeys: [B, restricted, B] });
    expect(await guest.keys()).toEqual([`${B} *`, `${restricted} *`]);
    expect(await stat(guest.at(KEY_FILE))).toMatchObject({ uid: OPS, gid: OPS, mode: 0o100600 });
    await syncTo(guest, { sshKeys: [C] });
    expect(await guest.keys()).toEqual([`${C} *`]);

    const { ino } = await stat(guest.at(KEY_FILE));
    await syncTo(guest, { hostname: "renamed" });
    expect(await stat(guest.at(KEY_FILE))).toMatchObject({ ino });
    await syncTo(guest, { sshKeys: null });
    expect(await guest.keys()).toEqual([]);
    expect(await readdir(guest.at(SSH_FOLDER))).toEqual(["authorized_keys"]);
    expect(new Set(proxy.requests.map(({ path }) => path))).toEqual(new Set(["/instance-access"]));
  });

  test("the tenant's lines keep their bytes, even a copy of a key that the record drops", async () => {
    const guest = await createGuest();
    const own = [`no-pty ${A}`, "# caf\xe9\r", "", A, B];
    await writeFile(guest.at(KEY_FILE), [own[0], A, ...own.slice(1)].join("\n"), "latin1");
    await syncTo(guest, { sshKeys: [A, B, C] });
    await appendFile(guest.at(KEY_FILE), `${C}\n`);
    await syncTo(guest, { sshKeys: [] });
    expect(await guest.keys()).toEqual([...own, C]);
    await syncTo(guest, {});
    expect(await guest.keys()).toEqual([...own, C]);
  });

  test("options that the tenant puts on a managed key last until the record drops it", async () => {
    const accented = ed25519Key("zoë  à");
    const guest = await createGuest({ ...RECORD, sshKeys: [A, accented] });
    await writeFile(guest.at(KEY_FILE), `no-pty ${A}\r\n${accented}\n`);
    await syncTo(guest, { sshKeys: [A] });
    expect((await guest.keys()).map((it) => it.replace("\r", ""))).toEqual([`no-pty ${A} *`]);
    await syncTo(guest, { sshKeys: [] });
    expect(await guest.keys()).toEqual([]);
  });

  test.each([
    ["CoreOS's", `${SSH_FOLDER}/authorized_keys.d/ignition`, ""],
    ["sshd_config's", `${SSH_FOLDER}/ops.keys`, "AuthorizedKeysFile /etc/all %h/.ssh/%u.keys\n"],
    ["the usual", KEY_FILE, "Match User sftp\n  AuthorizedKeysFile .ssh/other\n"],
  ])("keys are kept in %s file", async (_name, path, config) => {
    const guest = await createGuest(RECORD, path);
    await guest.write({ "/etc/ssh/sshd_config": config });
    await syncTo(guest, { sshKeys: [B] });
    expect(await guest.keys()).toEqual([`${B} *`]);
    expect(existsSync(guest.at(KEY_FILE))).toBe(path === KEY_FILE);
  });

  test.each([[[A]], [[]]])("the first boot's key is found outside the main file", async (keys) => {
    const guest = await createGuest();
    await guest.write({
      "/etc/ssh/sshd_config": "AuthorizedKeysFile .ssh/main .ssh/authorized_keys\n",
    });
    await appendFile(guest.at(KEY_FILE), `${C}\n`);
    await syncTo(guest, { sshKeys: keys });
    await syncTo(guest, { sshKeys: [B] });
    expect(await guest.keys()).toEqual([C]);
    expect(await guest.keys(`${SSH_FOLDER}/main`)).toEqual([`${B} *`]);
  });

  test("a missing .ssh is made for the user alone", async () => {
    const guest = await createGuest({ admin: { name: "ops" } });
    await rm(guest.at(SSH_FOLDER), { recursive: true });
    await syncTo(guest, { sshKeys: [B] });
    expect(await guest.keys()).toEqual([`${B} *`]);
    expect(await stat(guest.at(SSH_FOLDER))).toMatchObject({ uid: OPS, mode: 0o40700 });
  });

  test("a password that the tenant changed stays until the record's changes", async () => {
    const guest = await createGuest();
    const setOwn = () => guest.inside(["chpasswd", "-e"], `ops:${TENANT_HASH}\n`);
    await setOwn();
    await syncTo(guest, { sshKeys: [B] });
    expect(await guest.password()).toBe(TENANT_HASH);
    await syncTo(guest, CHANGE);
    expect(await guest.password()).toBe(SECOND_HASH);
    await setOwn();
    await syncTo(guest, {});
    await syncTo(guest, { admin: { passwordHash: null } });
    expect(await guest.password()).toBe(TENANT_HASH);
    await syncTo(guest, CHANGE);
    await syncTo(guest, { admin: null });
    expect(await guest.password()).toBe("*");
  });

  test("a password that could not be set is tried again", async () => {
    const guest = await createGuest();
    await guest.update(CHANGE);
    const withoutChpasswd = await guest.inside(["env", "PATH=/nowhere", ...AGENT, "sync"]);
    expect(withoutChpasswd).toMatchObject(failure("chpasswd failed"));
    await syncTo(guest, {});
    expect(await guest.password()).toBe(SECOND_HASH);
  });

  test("an admin of another name gets no password, even if that account exists", async () => {
    const guest = await createGuest();
    await guest.update({ sshKeys: [B], admin: { name: "root" } });
    expect(await guest.sync()).toMatchObject(failure("sync makes no account", 0));
    expect(await guest.read("/etc/shadow")).toMatch(/^root:\*:.*\nops:\*:/);
    expect(await guest.keys()).toEqual([`${B} *`]);
  });

  const SECRET = "/mnt/root/authorized_keys";
  const instead = (path, make) => async (guest) => {
    await rm(guest.at(path), { recursive: true });
    await make(guest.at(path), guest);
  };
  test.each([
    ["a link to root's file", instead(KEY_FILE, (path) => symlink(SECRET, path)), "EACCES"],
    [
      "a link to root's folder",
      instead(SSH_FOLDER, (path) => symlink("/mnt/root", path)),
      "EACCES",
    ],
    [
      "a link to a public file",
      instead(KEY_FILE, (path) => symlink("/etc/passwd", path)),
      "EACCES",
    ],
    [
      "a link to a name that is not text",
      instead(KEY_FILE, async (path) => {
        await writeFile(Buffer.from(`${path}\xff`, "latin1"), "");
        await symlink(Buffer.from("authorized_keys\xff", "latin1"), path);
      }),
      "ENOENT",
    ],
    ["a hard link", instead(KEY_FILE, (path, guest) => link(guest.at(SECRET), path)), "EACCES"],
    ["a pipe", instead(KEY_FILE, (path) => outputOf(["mkfifo", "-m666", path])), "not a regular"],
    ["a huge file", (guest) => truncate(guest.at(KEY_FILE), 2 ** 30), "passes the limit"],
    [
      "a flood of lines",
      (guest) => appendFile(guest.at(KEY_FILE), "\n".repeat(8e6)),
      "65536 lines",
    ],
    ["a closed folder", (guest) => chmod(guest.at(SSH_FOLDER), 0), "EACCES"],
  ])("%s gains the user nothing, and the password still changes", async (_name, set, reason) => {
    const guest = await createGuest();
    await guest.write({ [SECRET]: "secret\n" });
    // Root's group may write too, so that the agent must have left that group.
    await chmod(guest.at(SECRET), 0o660);
    await chmod(guest.at("/mnt/root"), 0o775);
    const passwd = await guest.read("/etc/passwd");
    await set(guest);
    await guest.update(CHANGE);
    expect(await guest.sync()).toMatchObject(failure(reason));
    expect(await guest.read(SECRET)).toBe("secret\n");
    expect(await stat(guest.at(SECRET))).toMatchObject({ uid: 0, mode: 0o100660 });
    expect(await readdir(guest.at("/mnt/root"))).toEqual(["authorized_keys"]);
    expect(await guest.read("/etc/passwd")).toBe(passwd);
    expect(await guest.password()).toBe(SECOND_HASH);
  });

  test("a link to the user's own file is followed, and a hard link keeps its content", async () => {
    const guest = await createGuest();
    await rename(guest.at(KEY_FILE), guest.at("/mnt/ops/keys"));
    await link(guest.at("/mnt/ops/keys"), guest.at("/mnt/copy"));
    await chown(guest.at("/mnt/copy"), 0, 0);
    await chmod(guest.at("/mnt/copy"), 0o644);
    await symlink("../keys", guest.at(KEY_FILE));
    await syncTo(guest, CHANGE);
    expect(await guest.keys("/mnt/ops/keys")).toEqual([`${B} *`]);
    expect(await guest.keys("/mnt/copy")).toEqual([A]);
    expect((await lstat(guest.at(KEY_FILE))).isSymbolicLink()).toBe(true);
  });

  const asking =
    (change, route?) =>
    ({ forward, path, body }) =>
      forward(route ?? path, JSON.stringify({ ...JSON.parse(body), ...change }));
  const network = (behave) => () => {
    proxy.behave = behave;
  };
  test.each([
    ["an outage", network(down), 3, "cannot reach"],
    ["a 503", network(raw(httpReply(503))), 3, "answered 503"],
    ["a replaced token", () => broker.cli(["instance", "token", `vm-${count}`]), 1, "answered 404"],
    [
      "changed keys",
      network(tampering((claims) => ({ ...claims, access: { sshKeys: [C] } }))),
      1,
      "(bad-signature)",
    ],
    ["another nonce", network(asking({ nonce: "n".repeat(43) })), 1, "(wrong-nonce)"],
    ["a swapped token", network(asking({ credential: other.token })), 1, "(wrong-credential)"],
    ["a relayed reply", network(reencrypting((jws) => jws)), 1, "(wrong-recipient)"],
    ["a whole seed", network(asking({ delivery: "token" }, "/instance-data")), 1, "(wrong-type)"],
    [
      "a keyset below the floor",
      async (guest) => {
        const [floor] = await readdir(guest.at("/var/lib/bootseal/keysets"));
        await guest.write({ [`/var/lib/bootseal/keysets/${floor}0`]: "" });
      },
      1,
      "(keyset-outdated)",
    ],
    [
      "another instance's token",
      (guest) => guest.write({ "/etc/token": other.token }),
      1,
      "its token is that of other",
    ],
    [
      "an image that does not sync",
      ({ write, settings: { syncEvery: _, ...rest } }) =>
        write({ "/etc/bootseal/guest.json": JSON.stringify(rest) }),
      1,
      "does not sync",
    ],
  ])("%s changes nothing", async (_name, set, code, reason) => {
    const guest = await createGuest();
    await syncTo(guest, {});
    const files = () => Promise.all([KEY_FILE, "/etc/shadow", MANAGED].map(guest.read));
    const before = await files();
    await guest.update(CHANGE);
    // The agent tries again after these until its deadline.
    if (code === 3 || reason === "(keyset-outdated)")
      await guest.write({
        "/etc/bootseal/guest.json": JSON.stringify({ ...guest.settings, deadline: 2 }),
      });
    await set(guest);
    const result = await guest.sync();
    expect(result).toMatchObject(failure(reason, code));
    expect(result.stderr).not.toContain(guest.token);
    expect(await files()).toEqual(before);
  });

  test("a reply for sync does not pass for a seed", async () => {
    const guest = await createGuest();
    const fetch = ["fetch", "--url", proxy.url, "--trust", "/etc/bootseal/trust.json"];
    const args = [...fetch, "--token-file", "/etc/token", "--out", "/mnt/out", "--state", "/mnt/s"];
    proxy.behave = asking({ delivery: undefined }, "/instance-access");
    expect(await guest.inside([...AGENT, ...args])).toMatchObject(failure("(wrong-type)"));
    proxy.behave = honest;
    expect(await guest.inside([...AGENT, ...args])).toMatchObject({ code: 0 });
  });
});
