import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { layer } from "../support/layer.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";
import { createJail, RELEASES, withAccounts } from "./support/cloud-init.ts";

const [RECORD_KEY, TENANT_KEY, CATALOG_KEY] = ["record", "tenant", "catalog"].map((it) =>
  ed25519Key(it),
);
const TENANT_HASH = PASSWORD_HASH.replace("saltsalt", "tenantxx");
const CATALOG_HASH = PASSWORD_HASH.replace("saltsalt", "catalogx");
const OWNERS = { [PASSWORD_HASH]: "record", [TENANT_HASH]: "tenant", [CATALOG_HASH]: "catalog" };
const logins = (hash, key) =>
  `hashed_passwd: "${hash}", lock_passwd: false, ssh_authorized_keys: ["${key}"]`;
const TENANT_LOGINS = logins(TENANT_HASH, TENANT_KEY);
const CATALOG_LOGINS = logins(CATALOG_HASH, CATALOG_KEY);

const admin = { name: "ops", passwordHash: PASSWORD_HASH };
const RECORD_ONLY = { password: "record", keys: ["record"] };
const TENANT_ONLY = { password: "tenant", keys: ["tenant"] };
const SSHD_CONFIG = { "/etc/ssh/sshd_config": "Include /etc/ssh/sshd_config.d/*.conf\n" };
const CLOUD_INIT_DROP_IN = "/etc/ssh/sshd_config.d/50-cloud-init.conf";
// Kills cloud-init in the first boot, after it has read the vendor-data and before it makes users.
const CUT_ONCE = "bootcmd: ['[ -e /was-cut ] || { touch /was-cut; kill -9 $PPID; }']";
const NO_LAYERS = { "10/layer.yaml": "" };
const template = (config) => ({
  "10/layer.yaml": "private: true",
  "10/a.yaml": `## template: jinja\n${cloudConfig(config)}`,
});

const broker = await brokerForFile(NO_LAYERS);

/** Lists the accounts that have a password or a key, with who supplied each of those. */
async function accountsIn(jail) {
  const accounts = {};
  for (const line of (await jail.read("/etc/shadow")).trim().split("\n")) {
    const [name, hash] = line.split(":");
    const path = `${name === "root" ? "" : "/home"}/${name}/.ssh/authorized_keys`;
    const lines = (await jail.exists(path)) ? (await jail.read(path)).split("\n") : [];
    const keys = lines.filter((it) => it.startsWith("ssh-")).map((it) => it.split(" ").at(-1));
    const password = OWNERS[hash];
    if (password || keys.length > 0) accounts[name] = { password, keys: keys.sort() };
  }
  return accounts;
}

describe.each(RELEASES)("an instance's identity, in cloud-init of Debian %s", (release) => {
  async function provision(catalog, tenant, fields, distro = "debian") {
    const { seedUrl } = await broker.register(crypto.randomUUID(), {
      revision: await broker.upload(catalog),
      sshKeys: [RECORD_KEY],
      userData: btoa(tenant && cloudConfig(tenant)),
      ...fields,
    });
    const jail = await createJail({
      release,
      seedUrl,
      cloudCfg: withAccounts(distro),
      files: SSHD_CONFIG,
    });
    if (tenant === CUT_ONCE)
      expect((await jail.boot({ stages: 2 })).errors).toContain("cloud-init init exited with 137");
    const { errors, warnings } = await jail.boot();
    expect([errors, warnings.filter((it) => /bootseal|handler/i.test(it))]).toEqual([[], []]);
    return jail;
  }

  test.each([
    ["a user map", `user: { name: alice, ${TENANT_LOGINS} }`],
    [
      "a user name",
      `user: alice\npassword: "${TENANT_HASH}"\nssh_authorized_keys: ["${TENANT_KEY}"]\nusers: [default]`,
    ],
    ["a users list", `users: [{ name: alice, ${TENANT_LOGINS} }]`],
    ["a users map", `users: { alice: { ${TENANT_LOGINS} } }`],
    ["system_info", `system_info: { default_user: { name: alice, ${TENANT_LOGINS} } }`],
  ])(
    "the admin and a tenant's own user, given by %s, share no password or key",
    async (_, tenant) => {
      const jail = await provision(NO_LAYERS, tenant, { admin });
      expect(await accountsIn(jail)).toEqual({ ops: RECORD_ONLY, alice: TENANT_ONLY });
      expect(await jail.read("/etc/passwd")).toMatch(/^ops:.*:\/bin\/bash$/m);
      expect(
        (await jail.read("/etc/sudoers.d/90-cloud-init-users")).match(/^\w+(?= ALL)/gm),
      ).toEqual(["ops"]);
    },
  );

  test("the keys of a tenant's own user do not open a root admin", async () => {
    const tenant = `user: alice\nssh_authorized_keys: ["${TENANT_KEY}"]`;
    const jail = await provision(NO_LAYERS, tenant, { admin: { ...admin, name: "root" } });
    expect(await accountsIn(jail)).toEqual({ root: RECORD_ONLY, alice: { keys: ["tenant"] } });
  });

  test.each(["", "user: ops", "user:", "users: bob"])(
    "the admin is the default user of a tenant who writes %j",
    async (spelling) => {
      const jail = await provision(
        NO_LAYERS,
        `${spelling}\nssh_authorized_keys: ["${TENANT_KEY}"]`,
        { admin },
      );
      expect(await accountsIn(jail)).toEqual({
        ops: { password: "record", keys: ["record", "tenant"] },
      });
    },
  );

  const EVERY_KIND_OF_LOGIN = `
user: { name: cloud, ${CATALOG_LOGINS} }
users: [{ name: ops, ${CATALOG_LOGINS} }, { name: support, ${CATALOG_LOGINS} }]
system_info: { default_user: { ${CATALOG_LOGINS} } }
password: "${CATALOG_HASH}"
ssh_authorized_keys: ["${CATALOG_KEY}"]
chpasswd: { expire: false, users: [{ name: ops, password: "${CATALOG_HASH}" }] }
ssh_pwauth: true`;

  test.each([
    ["template", template(EVERY_KIND_OF_LOGIN), ""],
    ["template, after a first boot that was cut off,", template(EVERY_KIND_OF_LOGIN), CUT_ONCE],
    ["cloud-config", layer("10", "private: true", EVERY_KIND_OF_LOGIN), ""],
  ])("a catalog's %s opens its own accounts, and never the admin's", async (_, catalog, tenant) => {
    const jail = await provision(catalog, tenant, { admin });
    expect(await accountsIn(jail)).toEqual({
      ops: RECORD_ONLY,
      support: { password: "catalog", keys: ["catalog"] },
    });
    expect(await jail.read(CLOUD_INIT_DROP_IN)).toContain("PasswordAuthentication no");
  });

  test("a template's users map adds no key to the admin through the tenant's map", async () => {
    const catalog = template(`users: { ops: { ${CATALOG_LOGINS} } }`);
    const jail = await provision(catalog, `users: { alice: { ${TENANT_LOGINS} } }`, { admin });
    expect(await accountsIn(jail)).toEqual({ ops: RECORD_ONLY, alice: TENANT_ONLY });
  });

  test("a catalog's default user and the tenant's share no password or key", async () => {
    const catalog = layer("10", "private: true", `user: { name: support, ${CATALOG_LOGINS} }`);
    expect(await accountsIn(await provision(catalog, "user: { name: alice }", {}))).toEqual({
      support: { password: "catalog", keys: ["catalog"] },
      alice: { keys: ["record"] },
    });
  });

  test.each([
    [
      `users: [{ name: ops, ${TENANT_LOGINS} }]`,
      { password: "tenant", keys: ["record", "tenant"] },
    ],
    ["cloud_init_modules: [bootcmd, ssh]", RECORD_ONLY],
  ])("the admin is made as the tenant's %j asks", async (tenant, ops) => {
    expect(await accountsIn(await provision(NO_LAYERS, tenant, { admin }))).toEqual({ ops });
  });

  test("without a record, a catalog's users do not lock out the cloud's keys", async () => {
    await broker.publish(layer("10", "", "users: [support]"), "users");
    const seed = {
      "meta-data": JSON.stringify({ "instance-id": "a", "public-keys": [TENANT_KEY] }),
      "user-data": "",
      "vendor-data": await broker.text("/vendor-data?os=debian&channel=users"),
    };
    const files = Object.entries(seed).map(([name, it]) => [
      `/var/lib/cloud/seed/nocloud/${name}`,
      it,
    ]);
    const jail = await createJail({
      release,
      cloudCfg: withAccounts(),
      files: Object.fromEntries(files),
    });
    await jail.boot();
    expect(await accountsIn(jail)).toEqual({ image: { keys: ["tenant"] } });
  });

  test("the instance's own files can add to the admin", async () => {
    const platform = {
      "a.yaml": cloudConfig(`user: { shell: /bin/dash }\nssh_authorized_keys: ["${CATALOG_KEY}"]`),
    };
    const jail = await provision(NO_LAYERS, "", { admin, platform });
    expect((await accountsIn(jail)).ops).toEqual({
      password: "record",
      keys: ["catalog", "record"],
    });
    expect(await jail.read("/etc/passwd")).toMatch(/^ops:.*:\/bin\/dash$/m);
  });

  test.each([
    ["list", layer("10", "", "users: [{ name: support, shell: /bin/sh }]"), ""],
    ["list, after a first boot that was cut off,", layer("10", "", "users: [support]"), CUT_ONCE],
    ["template", template("users: { support: true }"), ""],
  ])("a catalog's users %s does not lock the record's keys out", async (_, catalog, tenant) => {
    const jail = await provision(catalog, tenant, {});
    expect(await accountsIn(jail)).toEqual({ image: { keys: ["record"] } });
    expect(await jail.read("/etc/passwd")).toMatch(/^support:/m);
  });

  test("a tenant can still leave the default user out", async () => {
    const jail = await provision(NO_LAYERS, `users: [{ name: alice, ${TENANT_LOGINS} }]`, {});
    expect(await accountsIn(jail)).toEqual({ alice: TENANT_ONLY });
  });

  test.each([
    ["99-mine.conf", "yes"],
    ["99-mine.conf.disabled", "no"],
  ])(
    "with a tenant's sshd drop-in %s that allows passwords, the setting is %s",
    async (name, setting) => {
      const content = btoa("PasswordAuthentication yes\n");
      const file = { path: `/etc/ssh/sshd_config.d/${name}`, encoding: "b64", content };
      const jail = await provision(NO_LAYERS, `write_files: [${JSON.stringify(file)}]`, { admin });
      expect(await jail.read(CLOUD_INIT_DROP_IN)).toContain(`PasswordAuthentication ${setting}`);
    },
  );

  const LONG = `web-1.${"a".repeat(60)}.example.com`;
  test.each([
    ["debian", "web-1.example.com", "hostname: mine", "mine"],
    ["rhel", "web-1.example.com", "hostname: mine", "mine"],
    ["rhel", "web-1", "hostname: mine.example.org", "mine.example.org"],
    ["rhel", "web-1.example.com", "", "web-1.example.com"],
    ["rhel", LONG, "", "web-1"],
  ])(
    "on %s, the record's name %s and the user-data %j give %s",
    async (distro, hostname, tenant, expected) => {
      const jail = await provision(NO_LAYERS, tenant, { hostname }, distro);
      expect(
        (await jail.run(["cat", "/var/log/hostname.calls"])).stdout.trim().split("\n").at(-1),
      ).toBe(expected);
    },
  );
});
