import { join } from "node:path";
import { expect, test } from "vitest";
import { folderOf, marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { expectInert, HOSTILE_STEP } from "../support/hostile-text.ts";
import { run } from "../support/process.ts";
import { hangUp, problem, startRelay } from "../support/relay.ts";
import { boot, failedAt, READY, sendReport } from "../support/reports.ts";
import { freePort } from "../support/server.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";

const broker = await brokerForFile(marked("platform"));
const env = { BOOTSEAL_TOKEN: broker.keys.tokens.instances };

const instance = async (words, files = {}) =>
  broker.cli(["instance", ...words.split(" ")], { cwd: await folderOf(files), env });
const stored = async (id) => (await broker.api("GET", `/v1/instances/${id}?secrets=true`)).body;

const FULL = {
  selector: { os: "debian", release: "12", labels: { Region: "eu", "a.b/tier": "gold" } },
  hostname: "web",
  metaData: { zone: "a", rack: "1" },
  sshKeys: [ed25519Key("old")],
  admin: { name: "ops", passwordHash: PASSWORD_HASH, passwordLogin: true },
  networkConfig: "version: 2\n",
  platform: { "a.sh": "#!/bin/sh\na\n", "b.sh": "#!/bin/sh\nb\n" },
  userData: btoa("tenant"),
};

test("update changes what it names, and keeps the rest and the seed URL", async () => {
  const { seedUrl } = await broker.register("kept", FULL);
  const before = await stored("kept");
  const key = ed25519Key("new");
  const hash = PASSWORD_HASH.replace("saltsalt", "pepper00");
  const result = await instance(
    "update kept --ssh-keys key --label region=us --meta-data zone=b --password-hash-file hash",
    { key, hash },
  );
  expect(result).toMatchObject({ code: 0, stdout: "" });
  expect(await stored("kept")).toEqual({
    ...before,
    selector: { ...FULL.selector, labels: { Region: "us", "a.b/tier": "gold" } },
    metaData: { zone: "b", rack: "1" },
    sshKeys: [key],
    admin: { ...before.admin, passwordHash: hash },
    updatedAt: expect.any(String),
    updatedBy: "only-instances",
  });
  expect(await broker.text(`${seedUrl}user-data`)).toBe("tenant");
});

test("--unset removes fields and entries, and says which were not there", async () => {
  await broker.register("less", FULL);
  const names =
    "label.REGION meta-data platform.a.sh password user-data network-config ssh-keys hostname release label.typo";
  const { code, stderr } = await instance(`update less ${names.replace(/\S+/g, "--unset $&")}`);
  expect([code, stderr.match(/has no .*/g)]).toEqual([0, ["has no label.typo to remove."]]);
  const record = await stored("less");
  expect([record.selector, record.admin, Object.keys(record.platform)]).toEqual([
    { os: "debian", labels: { "a.b/tier": "gold" } },
    { name: "ops", hasPassword: false },
    ["b.sh"],
  ]);
  for (const field of ["metaData", "userData", "networkConfig", "sshKeys", "hostname"])
    expect(record).not.toHaveProperty(field);
});

test("--patch reads a merge patch as Windows saves it, and other options win", async () => {
  await broker.register("patched", FULL);
  const patch = `\ufeff{"hostname": "file", "userData": null,\r\n"metaData": {"rack": null, "n": [1]}}`;
  await instance("update patched --patch patch --hostname option --meta-data zone=c", { patch });
  const { hostname, userData, metaData } = await stored("patched");
  expect([hostname, userData, metaData]).toEqual(["option", undefined, { zone: "c", n: [1] }]);
});

test.each([
  ["--json", 2, "name something to change"],
  ["--unset os", 2, "must be one of"],
  ["--unset label.", 2, "must be one of"],
  ["--unset label.region --label Region=us", 2, "both set and unset"],
  ["--patch bare --label a=b", 2, "labels is both removed and changed"],
  ["--channel=", 2, "--channel has no value"],
  ["--label region=", 2, "--label region has no value"],
  ["--patch list", 1, "must be an object"],
  ["--patch cut", 1, "not valid JSON"],
  ["--patch typo", 1, 'unknown field "hostnam"'],
  ["--delivery token", 1, "delivery-fixed"],
])("update %s is refused, and changes nothing", async (flags, code, reason) => {
  await broker.register("fixed", FULL);
  const before = await stored("fixed");
  const files = {
    list: "[]",
    cut: "{",
    bare: '{"selector": {"labels": null}}',
    typo: '{"hostnam": "a"}',
  };
  expect(await instance(`update fixed ${flags}`, files)).toMatchObject({
    code,
    stderr: expect.stringContaining(reason),
  });
  expect(await stored("fixed")).toEqual(before);
});

test("an update leaves a seed closed; rebuild gives a new one, on the channel's revision", async () => {
  await broker.publish(marked("broken"), "canary");
  const { seedUrl } = await boot(broker, "again", failedAt("platform", "10-a/a.sh"), {
    selector: { os: "debian", channel: "canary" },
    userData: btoa("tenant"),
  });
  const revision = await broker.publish(marked("mended"), "canary");
  expect((await instance("update again --hostname a")).stderr).toContain("instance rebuild again");
  expect((await instance("get again")).stdout).toMatch(
    /^state +failed\nreported +\S+\nfailed +platform step "10-a\/a.sh"\nhost keys +ssh-ed25519\n.*\nseed +closed$/m,
  );

  const { stdout } = await instance("rebuild again --hostname b");
  expect(await broker.text(`${/;s=(\S+)/.exec(stdout)[1]}user-data`)).toBe("tenant");
  expect((await broker.request(`${seedUrl}user-data`)).status).toBe(404);
  expect(await stored("again")).toMatchObject({
    revision,
    hostname: "b",
    status: { state: "pending" },
  });
  expect((await instance("rebuild again")).code).toBe(0);
});

test("--reusable-seed keeps the seed open after a report", async () => {
  const { stdout } = await instance("put live --delivery seed-url --os a --reusable-seed --json");
  const { seedUrl, token } = JSON.parse(stdout);
  expect((await sendReport(broker, token)).status).toBe(204);
  await instance("update live --hostname a");
  expect((await broker.request(`${seedUrl}meta-data`)).status).toBe(200);
  await instance("update live --no-reusable-seed");
  expect((await broker.request(`${seedUrl}meta-data`)).status).toBe(410);
});

test("wait rides out an outage, and ends with the report", async () => {
  const { token } = await broker.register("slow");
  await using relay = await startRelay(broker, async (count, pass, request) => {
    if (count === 2) return hangUp(request);
    if (count === 3) return { status: 522, body: "<html>" };
    if (count === 4) return problem(503, "store-unavailable");
    if (count === 5) await sendReport(broker, token);
    return pass();
  });
  expect(await relay.cli(["instance", "wait", "slow"])).toMatchObject({
    code: 0,
    stdout: "slow is ready\n",
    stderr: expect.stringMatching(/not reported.*cannot reach.*522.*store-unavailable/s),
  });
});

test("wait exits with 1 for a failure, a timeout and an unknown id", async () => {
  await boot(broker, "bad", failedAt("tenant", "runcmd", "part-001"));
  expect(await instance("wait bad")).toMatchObject({
    code: 1,
    stdout: 'bad has failed\n  tenant step "runcmd"\n  tenant step "part-001"\n',
  });
  await broker.register("silent");
  const down = { BOOTSEAL_URL: `http://127.0.0.1:${await freePort()}` };
  for (const [result, reason] of [
    [await instance("wait silent --timeout 1"), "gave up after 1 s: silent has not reported"],
    [await instance("wait nobody"), "unknown-instance"],
    [await broker.cli("instance wait a --timeout 0".split(" "), { env: down }), "cannot reach"],
  ])
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
});

test("known-hosts gives OpenSSH the guest's keys for the named host, and for no other", async () => {
  const hostKeys = [ed25519Key("root@bank.example.com"), ed25519Key("*")];
  await boot(broker, "keyed", { ...READY, hostKeys }, { hostname: "Web.example.com" });
  const keys = hostKeys.map((key) => key.split(" ", 2).join(" "));
  const finds = async ({ stdout }, host) => {
    const file = join(await folderOf({ file: stdout }), "file");
    return (await run(["ssh-keygen", "-l", "-F", host, "-f", file])).stdout.match(/SHA256/g)
      ?.length;
  };
  const plain = await instance("known-hosts keyed");
  expect(plain.stdout).toBe(keys.map((key) => `web.example.com ${key}\n`).join(""));
  expect(await finds(plain, "web.example.com")).toBe(2);

  const named = await instance("known-hosts keyed --host 127.0.0.1 --host FD00:0::1 --port 2222");
  const hosts = ["[127.0.0.1]:2222", "[fd00::1]:2222", "127.0.0.1", "web.example.com"];
  expect(await Promise.all(hosts.map((it) => finds(named, it)))).toEqual([
    2,
    2,
    undefined,
    undefined,
  ]);
  for (const host of ["*", "a,b", "a:22", ""])
    expect((await instance(`known-hosts keyed --host=${host}`)).code).toBe(2);
});

test("no report can add a line of its own to known-hosts, and each lack has its error", async () => {
  const { token } = await broker.register("keyless", { hostname: "a" });
  for (const key of [`${ed25519Key()}\n* ${ed25519Key()}`, `@cert-authority * ${ed25519Key()}`])
    await sendReport(broker, token, { ...READY, hostKeys: [key] });
  const refused = (code, reason) => ({ code, stdout: "", stderr: expect.stringContaining(reason) });
  expect(await instance("known-hosts keyless")).toMatchObject(refused(1, "instance wait keyless"));
  await sendReport(broker, token, { ...READY, hostKeys: [] });
  expect(await instance("known-hosts keyless")).toMatchObject(refused(1, "no SSH host keys"));
  await boot(broker, "nameless", { ...READY, hostKeys: [ed25519Key()] });
  expect(await instance("known-hosts nameless")).toMatchObject(refused(2, "--host"));
});

test("a report's text stays text in every command, and --json gives it back whole", async () => {
  await broker.publish(marked("hostile"), "hostile");
  const selector = { os: "debian", channel: "hostile" };
  await boot(broker, "hostile", failedAt("platform", HOSTILE_STEP), { selector });
  for (const words of [
    "instance get hostile",
    "instance wait hostile",
    "instance list --long",
    "status",
    "promote --from hostile",
  ]) {
    const text = await broker.cli(words.split(" "));
    const json = await broker.cli([...words.split(" "), "--json"]);
    for (const { stdout, stderr } of [text, json]) {
      expect(stdout + stderr).toContain('"::error::a##\\u005berror]\\u202e\\u009b2J\\u001b');
      expectInert(stdout + stderr);
    }
    if (json.stdout)
      expect(JSON.stringify(JSON.parse(json.stdout))).toContain(JSON.stringify(HOSTILE_STEP));
  }
});
