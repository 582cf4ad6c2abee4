// The compiled agent checks types as it runs, so a path that works on Node can still throw there.
// These tests take both programs down paths that the other tests reach only on Node.
import { readdir, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { imdsReply, ovfDocument } from "../support/azure.ts";
import { folderOf } from "../support/catalog.ts";
import { script } from "../support/files.ts";
import { AGENTS, run, withMounts } from "../support/process.ts";
import { startStandIn } from "../support/server.ts";
import { ed25519Key, wire } from "../support/ssh-keys.ts";

const MOUNTS = 'for path in var/lib etc; do mount --bind "$path" "/$path"; done';
const NOT_UTF8 = Buffer.of(0xff);

/** Runs an agent among `files`, with an /etc and a /var/lib of its own. */
async function outcomeOf(agent, args, files) {
  const given = { "etc/os-release": "ID=debian\nVERSION_ID=12.4\n", "var/lib/.keep": "", ...files };
  const cwd = await folderOf(given);
  const argv = [...withMounts(MOUNTS), ...agent, ...args];
  const { code, stdout, stderr } = await run(argv, { cwd, env: { NODE_EXTRA_CA_CERTS: "" } });
  const written = {};
  for (const entry of await readdir(cwd, { recursive: true, withFileTypes: true })) {
    const name = relative(cwd, join(entry.parentPath, entry.name));
    // A password's hash has a new salt each time.
    if (entry.isFile() && !(name in given))
      written[name] = (await readFile(join(cwd, name), "utf8")).replace(/\$6\$[^"]+/, "HASH");
  }
  return { code, stdout, stderr, written };
}

/** Both agents must end alike, with `code`, and have printed or written `text`. */
async function expectBoth(args, files, code, text) {
  const [node, native] = await Promise.all(
    [AGENTS.node, AGENTS.native].map((agent) => outcomeOf(agent, args, files)),
  );
  expect(native).toEqual(node);
  expect([node.stdout, node.stderr, ...Object.values(node.written)].join("\n")).toContain(text);
  expect(node.code).toBe(code);
  if (code !== 0) expect(node.written).toEqual({});
}

describe("azure", () => {
  const BARE = { compute: { vmId: "vm" } };
  const KEY = ed25519Key();
  const bytes = (count, ...first) => Buffer.concat([Buffer.from(first), Buffer.alloc(count, 0xc3)]);
  const keyOf = (type, ...fields) => `${type} ${wire(type, ...fields)}`;
  const RSA_FIELDS = [[1, 0, 1], bytes(256, 0)];
  const RSA = keyOf("ssh-rsa", ...RSA_FIELDS);
  // Each number in a certificate is zero here, and so has the bytes of one or two empty fields.
  const certificateOf = (type, ...fields) =>
    keyOf(`${type}-cert-v01@openssh.com`, bytes(32), ...fields, ...Array(14).fill(""));
  const KEYS = [
    RSA,
    keyOf("ecdsa-sha2-nistp521", "nistp521", bytes(132, 4)),
    keyOf("sk-ecdsa-sha2-nistp256@openssh.com", "nistp256", bytes(64, 4), "ssh:"),
    certificateOf("ssh-rsa", ...RSA_FIELDS),
    certificateOf("sk-ssh-ed25519", bytes(32), "ssh:"),
    `no-pty,from="10.*" ${KEY} é😀`,
  ];
  const wrapped = (text) => text.replace(/.{64}/g, "$&\r\n");
  const rfc4716 = (base64) =>
    `---- BEGIN SSH2 PUBLIC KEY ----\nComment: a\\\nb\n${wrapped(base64)}\n---- END SSH2 PUBLIC KEY ----`;

  const withKey = (keyData) => ({ imds: imdsReply({ publicKeys: [{ keyData }] }) });
  // Hashing a password is slow, so an OVF has none unless it is asked for.
  const withOvf = (fields, platform?, keys?) => ({
    ovf: ovfDocument({ UserPassword: undefined, ...fields }, platform, keys),
  });
  const withProxy = (proxy) => ({ ...withOvf({}, { ProvisionGuestProxyAgent: "true" }), proxy });
  const on = (os) => ({ "etc/os-release": `ID=${os}\n` });
  const nulls = { osProfile: null, publicKeys: null, storageProfile: null, userData: null };
  const noAdmin = { UserName: undefined };

  test.each([
    ["keys of each kind", withKey(KEYS.join("\n")), 0, JSON.stringify(KEYS).slice(0, -1)],
    ["a wrapped key", withKey(wrapped(RSA)), 0, RSA],
    ["an RFC 4716 key", withKey(rfc4716(RSA.split(" ")[1])), 0, RSA],
    ["a damaged RFC 4716 key", withKey(rfc4716("!")), 1, "does not start with a key type"],
    ["a key that is cut short", withKey("ssh-rsa AAAA"), 1, "cut short"],
    ["a private key", withKey("-----BEGIN OPENSSH PRIVATE KEY-----"), 1, "is a private key"],
    ["a key with half a character", withKey(`${KEY}\ud800`), 1, "control character"],
    ["two keys on a line", withKey(`${KEY} ${KEY}`), 1, "a second key"],
    ["bare IMDS data", withOvf({ UserPassword: "x" }), 0, '"name":"ovfuser","passwordHash":"HASH"'],
    ["IMDS data with nulls", { imds: { ...imdsReply(nulls), extended: null } }, 0, "ovfuser"],
    ["IMDS data of wrong types", { imds: imdsReply({ publicKeys: [null] }) }, 1, "publicKeys"],
    ["missing custom data", { imds: imdsReply({}, { hasCustomData: "TRUE" }) }, 1, "no OVF holds"],
    ["an OVF that is not XML", { ovf: "text" }, 1, "not well-formed XML at line 1"],
    ["an OVF that is too deep", { ovf: "<a>".repeat(50_000) }, 1, "nested too deeply"],
    ["an OVF in no namespace", { ovf: "<a><ProvisioningSection/></a>" }, 1, "has no Provisioning"],
    ["a flag that is neither", withOvf({}, { PreprovisionedVm: "no" }), 1, "true or false"],
    ["a bad host name", withOvf({ HostName: "é😀".repeat(40) }), 1, "not a DNS name"],
    ["a long host name", withOvf({ HostName: `${"a".repeat(60)}.example` }), 0, "/etc/hostname"],
    ["custom data that is not base64", withOvf({ CustomData: "!" }), 1, "not base64"],
    ["a key's fingerprint alone", withOvf({}, {}, [undefined]), 0, "only by its fingerprint"],
    ["a redacted password", withOvf({ UserPassword: "REDACTED" }), 0, "is redacted"],
    ["a long password", withOvf({ UserPassword: "é".repeat(129) }), 1, "passes 256 bytes"],
    ["root on SUSE", { ...on("sles"), ...withOvf({ UserName: "root" }) }, 0, "sshd_config.d/zz"],
    ["no admin on Flatcar", { ...on("flatcar"), ...withOvf(noAdmin) }, 0, '"name":"core"'],
    ["a tool that is killed", withProxy(script("kill -9 $$")), 1, "failed with SIGKILL"],
    ["a tool that cannot be run", withProxy("text"), 1, "failed with EACCES"],
    ["a tool that prints too much", withProxy(script("exec yes")), 1, "failed with ENOBUFS"],
    [
      "a tool whose error is not UTF-8",
      withProxy(script("printf '\\342\\033x' >&2; exit 3")),
      1,
      "failed with 3 \ufffd x",
    ],
  ])("%s", async (_, { imds = BARE, ...files }, code, text) => {
    await using server = await startStandIn(() => JSON.stringify(imds));
    const args = [
      ...["azure", "--imds-url", server.url, "--ovf", "ovf", "--out", "out"],
      ...["--secrets-tool", "./tool", "--proxy-agent", "./proxy"],
    ];
    await expectBoth(args, { ...withOvf({}), ...files }, code, text);
  });
});

describe("a call", () => {
  const FETCH = "fetch --trust trust --out out --url http://127.0.0.1:1";

  test.each([
    ["--help", 0, "Usage: bootseal-guest COMMAND"],
    ...["status", "report", "sync", "azure", "verify"].map((name) => [
      `${name} --help`,
      0,
      `Usage: bootseal-guest ${name}`,
    ]),
    ["constructor", 2, "unknown command"],
    ["boot beside", 2, "boot is for an image's glue"],
    ["report --file --state", 2, "ambiguous"],
    ["azure --ovf a --out b --imds-url http://127.0.0.1:99999", 2, "--imds-url must be"],
    [`${FETCH}?`, 2, "--url is the broker's"],
    [`${FETCH} --label é=1`, 2, "is no label name"],
    [`${FETCH} --label a=1 --label A=2`, 2, "is repeated"],
    [`${FETCH} --label a=${"é".repeat(257)}`, 2, "longer than 256"],
    [`${FETCH} --channel !`, 1, "unknown channel"],
  ])("%s", (call, code, text) => expectBoth(call.split(" "), {}, code, text));
});

describe("a machine's files", () => {
  const STATUS = "var/lib/bootseal/status.json";
  const REPORT = "report --file report";
  const settings = (fields) => ({
    "etc/bootseal/guest.json": JSON.stringify({
      ...{ url: "http://127.0.0.1:1", mode: "datasource", tokenFile: "/etc/token" },
      ...{ deadline: 1, rebootDeadline: 0, syncEvery: 60, ...fields },
    }),
  });
  const booted = (selector, problem?) => ({
    [STATUS]: JSON.stringify({
      provisioner: "cloud-init",
      problem,
      receipt: {
        ...{ root: "r", kid: "k", keysetVersion: 1, keysetExpires: 1_900_000_000 },
        ...{ issuer: "i", instance: null, revision: "v", layers: [], selector },
      },
    }),
  });

  test.each([
    ["no boot", "status", {}, 1, "no boot has fetched"],
    ["a kept reply", "status", booted({ release: "bookworm" }, "a\x1bb"), 0, "kept because a b"],
    ["another OS", "status", booted({ release: "12.0", variant: "x" }), 0, "variant x, not none"],
    ["a named release", "status --json", booted({ release: "edge" }), 0, '[\n    "release"\n'],
    ["no ID", "status", { ...booted({}), "etc/os-release": "A=b" }, 1, "has no ID"],
    ["a damaged status", "status", { [STATUS]: "[]" }, 1, "is not valid"],
    ["a folder for a status", "status", { [`${STATUS}/file`]: "" }, 1, "EISDIR"],
    ["a report that is not UTF-8", REPORT, { report: NOT_UTF8 }, 1, "is not UTF-8 text"],
    ["an unknown setting", "sync", settings({ colour: 1 }), 1, 'unknown field "colour"'],
    ["no accounts", "sync", settings({}), 1, "no first boot has recorded"],
  ])("%s", (_, call, files, code, text) => expectBoth(call.split(" "), files, code, text));
});
