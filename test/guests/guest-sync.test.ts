import { describe, expect, test } from "vitest";
import { cloudConfig, marked } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";
import { RELEASES, withAccounts } from "./support/cloud-init.ts";
import { createVerifyingJail } from "./support/verifying-jail.ts";

const [OLD, NEW, OWN] = ["old", "new", "own"].map((it) => ed25519Key(it));
const NEW_HASH = PASSWORD_HASH.replace("saltsalt", "secondxx");
const admin = { name: "ops", passwordHash: PASSWORD_HASH };
const INSTALL = ["--mode", "datasource", "--token-file", "/etc/token", "--sync-every", "60"];

const broker = await brokerForFile(marked("base"));
const proxy = await proxyForFile(broker);

/**
 * Lists the keys and the password of each account. A key is in brackets if it gives no shell, but
 * only cloud-init's advice to log in as another user.
 */
async function loginsIn(jail) {
  const accounts = {};
  for (const [name, hash] of (await jail.read("/etc/shadow"))
    .split("\n")
    .map((it) => it.split(":"))) {
    const path = `${name === "root" ? "" : "/home"}/${name}/.ssh/authorized_keys`;
    const text = (await jail.exists(path)) ? await jail.read(path) : "";
    const logins = Array.from(text.matchAll(/^(.*)ssh-ed25519 \S+ (\w+)/gm), ([, options, key]) =>
      options.includes("exit 142") ? `(${key})` : key,
    ).sort();
    if (hash?.startsWith("$")) logins.push(hash === NEW_HASH ? "new-hash" : "old-hash");
    if (logins.length > 0) accounts[name] = logins.join(" ");
  }
  return accounts;
}

const CASES = [
  ["no admin", undefined, "{}", { image: "new", root: "(new)" }],
  [
    "a key that the tenant lists too",
    admin,
    `ssh_authorized_keys: ["${OLD}"]`,
    { ops: "new old new-hash", root: "(new) (old)" },
  ],
  ["an open root", admin, "disable_root: false", { ops: "new new-hash", root: "new" }],
  [
    "a default user of the tenant's",
    admin,
    `{ user: mine, ssh_authorized_keys: ["${OWN}"] }`,
    { ops: "new new-hash", mine: "own", root: "(own)" },
  ],
  ["no vendor-data", admin, "vendor_data: { enabled: false }", { image: "new", root: "(new)" }],
  ["keys declined", admin, "allow_public_ssh_keys: false", { ops: "new-hash" }],
];

describe.each(RELEASES)("sync follows what cloud-init of Debian %s did", (release) => {
  test.each(CASES)("with %s", async (name, admin, userData, expected) => {
    const id = `${release}-${name.replace(/\W/g, "-")}`;
    const record = {
      delivery: "token",
      sshKeys: [OLD],
      admin,
      userData: btoa(cloudConfig(userData)),
    };
    const { token } = await broker.register(id, record);
    const files = { "/etc/token": token, "/usr/lib/systemd/systemd": "" };
    const options = { release, files, cloudCfg: withAccounts() };
    const jail = await createVerifyingJail(options, proxy, INSTALL);
    expect((await jail.boot()).errors).toEqual([]);

    const patch = { sshKeys: [NEW], admin: admin && { passwordHash: NEW_HASH } };
    await broker.api("PATCH", `/v1/instances/${id}`, patch);
    // A reboot fetches the new record, which must not be taken for the one that was installed.
    if (!admin) await jail.boot();
    expect(await jail.run(["bootseal-guest", "sync"])).toMatchObject({ code: 0, stderr: "" });
    expect(await loginsIn(jail)).toEqual(expected);
  });
});
