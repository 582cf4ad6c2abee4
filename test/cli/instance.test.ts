import { spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { folderOf, marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { CLI, outputOf } from "../support/process.ts";
import { refused } from "../support/refusal.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";

const broker = await brokerForFile(marked("platform"));

async function put(id, flags, files = {}) {
  const args = `instance put ${id} --delivery seed-url ${flags.includes("--os") ? "" : "--os debian"} ${flags}`;
  return broker.cli(args.split(" ").filter(Boolean), { cwd: await folderOf(files) });
}

test("put reads files as Windows saves them, sends user-data untouched, and prints what to paste", async () => {
  const keys = [ed25519Key("one"), ed25519Key("two words")];
  const userData = Buffer.concat([Buffer.from("\ufeff\r\n"), randomBytes(99)]);
  const { code, stdout } = await put(
    "web-1",
    "--ssh-keys keys --user-data data --network-config net --platform own.sh --admin ops --password-hash-file hash --meta-data zone=a=b",
    {
      keys: `\ufeff# laptop\r\n${keys[0]}\r\n\r\n  ${keys[1]}  \r\n`,
      data: userData,
      net: "\ufeffversion: 2\r\n",
      "own.sh": "\ufeff#!/bin/sh\r\nactivate\r\n",
      hash: `${PASSWORD_HASH}\r\n`,
    },
  );
  expect(code).toBe(0);
  const [, seedUrl] = /^cloud-init SMBIOS serial: ds=nocloud-net;s=(\S+\/)$/m.exec(stdout);
  expect(stdout).toContain(`ignition.config.url=${seedUrl}ignition\n`);
  expect(userData.equals(await (await broker.request(`${seedUrl}user-data`)).bytes())).toBe(true);
  const shown = JSON.parse(
    (await broker.cli(["instance", "get", "web-1", "--json", "--secrets"])).stdout,
  );
  expect(shown).toMatchObject({
    sshKeys: keys,
    networkConfig: { content: "version: 2\n" },
    metaData: { zone: "a=b" },
    admin: { hasPassword: true },
  });

  const preview = await broker.cli(["render", "--instance", "web-1"]);
  expect(preview.stdout).toBe(await broker.text(`${seedUrl}vendor-data`));
  expect(preview.stdout).toContain('"#!/bin/sh\\nactivate\\n"');
});

test.each([
  ["-----BEGIN OPENSSH PRIVATE KEY-----\nc2VjcmV0\n", "keys:1: this is a private key"],
  [`${ed25519Key()}\n\nssh-ed25519 c2VjcmV0\n`, "keys:3: the key is cut short"],
  ["# none\n", "no key"],
])(
  "a bad key file is refused by its line, and is neither echoed nor sent",
  async (keys, reason) => {
    const { code, stderr } = await put("refused", "--ssh-keys keys", { keys });
    expect([code, stderr.includes(reason), stderr.includes("c2VjcmV0")]).toEqual([1, true, false]);
    expect((await broker.api("GET", "/v1/instances/refused")).status).toBe(404);
  },
);

test.each([
  ["--os debian", ["cloud-init", "Ignition"]],
  ["--os fedora --variant CoreOS", ["Ignition"]],
  ["--os flatcar", ["Ignition"]],
  ["--os talos", ["cloud-init"]],
  ["--os opensuse-microos --provisioner ignition", ["Ignition"]],
])("with %s, put prints what to paste for %j", async (flags, provisioners) => {
  expect((await put(crypto.randomUUID(), flags)).stdout.match(/^\S+/gm)).toEqual(provisioners);
});

test("put and get name what the guest cannot use, and the instance is saved all the same", async () => {
  const { code, stdout, stderr } = await put("warned", "--os talos --user-data data", {
    data: "\ufeffhunter2",
  });
  expect([code, stdout]).toEqual([0, expect.stringContaining("ds=nocloud-net")]);
  expect(stderr).toMatch(
    /^Warning: talos .*\(vendor-data-unread\)\nWarning: .*\(user-data-encoding\)$/m,
  );
  expect(stderr).not.toContain("hunter2");
  expect((await broker.cli(["instance", "get", "warned"])).stdout).toMatch(/^warning +talos /m);
  expect((await put("warned", "--replace")).stderr).not.toContain("Warning");
});

test("the broker's reasons reach the operator, field by field", async () => {
  const { code, stderr } = await put("refused", "--hostname a_b --admin 1st");
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/\n {2}hostname: .*\n {2}admin\.name: /),
  ]);
});

test("standard input serves as one file, and a second use is refused instead of read as empty", async () => {
  const args = ["instance", "put", "piped", "--delivery", "token", "--os", "a", "--user-data", "-"];
  expect((await broker.cli([...args, "--network-config", "-"], { input: "version: 2" })).code).toBe(
    2,
  );
  const { stdout } = await broker.cli([...args, "--json"], { input: "tenant" });
  expect(JSON.parse(stdout).userData.size).toBe(6);
});

const seedUrlIn = ({ stdout }) => /;s=(\S+)/.exec(stdout)[1];

test("a network-config's secrets show only to the secrets scope, when it asks", async () => {
  const net = "version: 2\nwifis: { wlan0: { access-points: { home: { password: hunter2 } } } }\n";
  const get = (...flags) => broker.cli(["instance", "get", "wifi", ...flags]);
  const shown = [
    await put("wifi", "--network-config net --json", { net }),
    await put("wifi", "--network-config net --json --replace", { net }),
    await broker.cli(["instance", "token", "wifi", "--json"]),
    await get("--json"),
    await get(),
  ];
  for (const { stdout, stderr } of shown) {
    expect(stdout).toContain(createHash("sha256").update(net).digest("hex"));
    expect(stdout + stderr).not.toContain("hunter2");
  }
  expect(JSON.parse((await get("--json", "--secrets")).stdout).networkConfig.content).toBe(net);
});

test("of racing puts one creates the instance, and the rest change nothing and name the ways on", async () => {
  const tenants = ["a", "b", "c"];
  const results = await Promise.all(
    tenants.map((data) => put("taken", "--user-data data", { data })),
  );
  expect(results.map(({ code }) => code).sort()).toEqual([0, 1, 1]);
  const winner = results.findIndex(({ code }) => code === 0);
  expect(await broker.text(`${seedUrlIn(results[winner])}user-data`)).toBe(tenants[winner]);
  for (const { stdout, stderr } of results.toSpliced(winner, 1))
    expect([stdout, stderr]).toEqual([
      "",
      expect.stringMatching(
        /instance update taken.*instance rebuild taken.*--replace.*instance token taken/s,
      ),
    ]);
});

test("after --replace the old seed URL opens nothing", async () => {
  const putData = (data, flags) => put("reused", `--user-data data ${flags}`, { data });
  const first = seedUrlIn(await putData("first", "--replace"));
  expect((await putData("refused", "--replace --hostname a_b")).code).toBe(1);
  expect(await broker.text(`${first}user-data`)).toBe("first");

  const second = seedUrlIn(await putData("second", "--replace"));
  expect((await broker.request(`${first}user-data`)).status).toBe(404);
  expect(await broker.text(`${second}user-data`)).toBe("second");
});

test("--replace mends a damaged instance", async () => {
  await put("damaged", "");
  using database = new DatabaseSync(broker.database);
  database.exec("UPDATE objects SET body = x'00' WHERE key = 'instances/damaged'");
  expect((await put("damaged", "")).code).toBe(1);
  const seedUrl = seedUrlIn(await put("damaged", "--replace --user-data data", { data: "new" }));
  expect(await broker.text(`${seedUrl}user-data`)).toBe("new");
});

test("--revision takes the short form that put prints, and refuses an unknown or empty one", async () => {
  const revision = await broker.upload(marked("on no channel"));
  const [, short] = /revision (\w+)\./.exec((await put("long", `--revision ${revision}`)).stderr);
  const { stdout } = await put("short", `--revision ${short.toUpperCase()} --json`);
  expect(JSON.parse(stdout).revision).toBe(revision);
  expect((await put("refused", "--revision 0123456789ab")).stderr).toContain("no revision");
  expect((await put("refused", "--revision=")).code).toBe(2);
});

test.each([
  ["--user-data", "1 MiB"],
  ["--network-config", "256 KiB"],
  ["--platform", "1 MiB"],
  ["--ssh-keys", "4 MiB"],
  ["--admin ops --password-hash-file", "4 KiB"],
  ["--azure-imds", "1 MiB"],
  ["--azure-ovf", "1 MiB"],
  ["--kubevirt", "32 MiB"],
])("%s stops reading an endless file at %s", async (option, limit) => {
  expect(await put("refused", `${option} /dev/zero`)).toMatchObject(
    refused(`/dev/zero passes the limit of ${limit}`),
  );
});

test("verify stops reading an endless reply, and an endless trust file", async () => {
  const cwd = await folderOf({ trust: JSON.stringify(broker.keys.trust) });
  const verify = (trust) =>
    broker.cli(["verify", "/dev/zero", "--trust", trust, "--os", "a"], { cwd });
  expect((await verify("trust")).stderr).toContain("passes the limit of 96 MiB");
  expect((await verify("/dev/zero")).stderr).toContain("passes the limit of 256 MiB");
});

test("user-data may fill its limit, and a pipe is refused one byte later, without waiting for its end", async () => {
  const full = Buffer.alloc(2 ** 20);
  expect((await put("full", "--user-data full", { full })).code).toBe(0);
  const fifo = `${await folderOf({})}/fifo`;
  await outputOf(["mkfifo", fifo]);
  for (const path of ["-", fifo]) {
    const args = [CLI[1], ..."instance put a --delivery token --os a --user-data".split(" "), path];
    const child = spawn(CLI[0], args, { env: broker.env });
    const pipe = path === "-" ? child.stdin : createWriteStream(path);
    pipe.write(Buffer.alloc(full.length + 1));
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);
    pipe.destroy();
    expect([code, stderr]).toEqual([1, expect.stringContaining("passes the limit of 1 MiB")]);
  }
});

test("list, token and delete", async () => {
  const before = (await put("short-lived", "")).stdout;
  const list = async () => (await broker.cli(["instance", "list"])).stdout.split("\n");
  expect(await list()).toContain("short-lived");
  const after = (await broker.cli(["instance", "token", "short-lived"])).stdout;
  const statuses = [before, after].map(
    async (output) => (await broker.request(/url=(\S+)/.exec(output)[1])).status,
  );
  expect(await Promise.all(statuses)).toEqual([404, 200]);
  expect((await broker.cli(["instance", "delete", "short-lived"])).code).toBe(0);
  expect(await list()).not.toContain("short-lived");
});
