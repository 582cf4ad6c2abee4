import { existsSync, statSync } from "node:fs";
import { copyFile, readdir, readFile, rm, stat, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { NODE_PACKAGES } from "../../infra/cli/image/node-runtime.ts";
import lock from "../../package-lock.json";
import { folderOf } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { addSystem, CLOUD_INIT, IGNITION, installGuest } from "../support/guest-image.ts";
import { createCertificate } from "../support/guest-proxy.ts";
import { makeKeys } from "../support/keys.ts";
import { bootseal, run } from "../support/process.ts";

const URL = "https://boot.example.com";
const BESIDE = ["--mode", "beside"];
const DATASOURCE = ["--mode", "datasource", "--token-smbios", "oem"];
const keys = await makeKeys();

const program = (content) => ({ content, mode: 0o755 });

async function createRoot(files = CLOUD_INIT) {
  const folder = await folderOf(files);
  const libraries = await addSystem(folder);
  return {
    folder,
    library: (name) => libraries.find((path) => path.includes(name)),
    read: (path) => readFile(join(folder, path), "utf8"),
    install: (args, options?) => installGuest(folder, URL, keys, args, options),
  };
}

async function expectRefusal(root, args, reason, options?) {
  await expect(root.install(args, options)).rejects.toThrow(reason);
  expect(existsSync(join(root.folder, "etc/bootseal"))).toBe(false);
}

test("an image with no Node gets one that runs the agent, and the size is the true one", async () => {
  const root = await createRoot();
  const { files, bytes } = await root.install(DATASOURCE);
  const sizes = await Promise.all(
    Object.keys(files).map(async (path) => (await stat(join(root.folder, path))).size),
  );
  expect(bytes).toBe(sizes.reduce((sum, size) => sum + size));
  const agent = ["node", "bootseal-guest.mjs"].map((name) =>
    join(root.folder, "usr/lib/bootseal", name),
  );
  expect((await run([...agent, "--help"])).stdout).toContain("Usage: bootseal-guest");
  expect(JSON.parse(await root.read("/etc/bootseal/trust.json"))).toEqual(keys.trust);
});

test("an image gets the licences of the agent, of the packages in it, and of Node", async () => {
  const root = await createRoot();
  await root.install(BESIDE);
  expect(await root.read("/usr/lib/bootseal/LICENSE.txt")).toContain("Apache License");
  expect(await root.read("/usr/lib/bootseal/THIRD-PARTY-NOTICES.txt")).toMatch(/^jose \d/m);
  expect(await root.read("/usr/lib/bootseal/NODE-LICENSE.txt")).toMatch(/^Node.js is licensed/);
});

test("a given Node brings the licence beside it, and never another project's", async () => {
  const own = "Node.js is licensed for use as follows: this build's terms";
  const folder = await folderOf({ LICENSE: "Another project's terms", "bin/LICENSE": own });
  const node = join(folder, "bin/node");
  await copyFile(process.execPath, node);
  const root = await createRoot();
  await root.install([...BESIDE, "--node", node]);
  expect(await root.read("/usr/lib/bootseal/NODE-LICENSE.txt")).toBe(own);

  await rm(join(folder, "bin/LICENSE"));
  const target = ["--root", root.folder, "--url", URL, "--trust", keys.paths.trust];
  expect(await bootseal(["install-guest", ...target, ...BESIDE, "--node", node])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("lacks Node's licence"),
  });
  expect(existsSync(join(root.folder, "usr/lib/bootseal/NODE-LICENSE.txt"))).toBe(false);
});

test("only programs are executable", async () => {
  const root = await createRoot(IGNITION);
  const { files } = await root.install(BESIDE);
  const executable = Object.keys(files).filter(
    (it) => statSync(join(root.folder, it)).mode & 0o111,
  );
  expect(executable.map((path) => basename(path)).sort()).toEqual([
    "bootseal-guest",
    "module-setup.sh",
    "need-network.sh",
    "node",
    "require-files.sh",
  ]);
});

test("installing in another mode leaves nothing of the first", async () => {
  const root = await createRoot();
  const first = await root.install(DATASOURCE);
  const second = await root.install(BESIDE);
  const dropped = Object.keys(first.files).filter((path) => !(path in second.files));
  expect(dropped).toContain("/etc/cloud/ds-identify.cfg");
  expect(dropped.filter((path) => existsSync(join(root.folder, path)))).toEqual([]);
});

test("the image's links are followed as the guest would follow them", async () => {
  const outside = await folderOf({ target: "untouched" });
  const root = await createRoot({ ...CLOUD_INIT, "/usr/bin/other": "" });
  await symlink(outside, join(root.folder, "etc"));
  await symlink(`${"../".repeat(20)}${outside}/lib`, join(root.folder, "usr/lib/bootseal"));
  await symlink(join(outside, "target"), join(root.folder, "usr/bin/bootseal-guest"));
  await root.install(BESIDE);
  expect(await readdir(outside)).toEqual(["target"]);
  expect(await readFile(join(outside, "target"), "utf8")).toBe("untouched");
  expect(await root.read(`${outside}/bootseal/guest.json`)).toContain(URL);
});

test("a private key in the CA file stays out of the image", async () => {
  const { ca, cert, key } = await createCertificate("127.0.0.1");
  await writeFile(ca, `${key}${cert}`);
  const root = await createRoot();
  await root.install([...BESIDE, "--ca", ca]);
  expect(await root.read("/etc/bootseal/ca.pem")).toBe(String(cert));
});

test("an attestation command goes into the settings and the initramfs", async () => {
  const root = await createRoot({ ...IGNITION, "/usr/bin/attest": program("#!/bin/sh\n") });
  await root.install(["--mode", "datasource", "--attestation-command", "/usr/bin/attest"]);
  expect(JSON.parse(await root.read("/etc/bootseal/guest.json")).attestationCommand).toBe(
    "/usr/bin/attest",
  );
  expect(await root.read("/etc/dracut.conf.d/50-bootseal.conf")).toContain(
    'install_items+=" /usr/bin/attest "',
  );
});

test.each([
  ["/usr/lib/systemd/system/bootseal-close-attestation.service", CLOUD_INIT],
  ["/usr/lib/dracut/modules.d/50bootseal/bootseal-close.service", IGNITION],
])("--attest with a TPM adds %s, which closes it", async (unit, files) => {
  const root = await createRoot(files);
  await root.install(["--mode", "datasource", "--attest", "tpm"]);
  expect(JSON.parse(await root.read("/etc/bootseal/guest.json")).attest).toBe("tpm");
  expect(await root.read(unit)).toContain("boot close");
  await root.install(["--mode", "datasource", "--attest", "sev-snp"]);
  await expect(root.read(unit)).rejects.toThrow("ENOENT");
});

test.each([
  ["evidence as well as a token", CLOUD_INIT, [...DATASOURCE, "--attest", "tpm"], "exactly one of"],
  ["an unknown preset", CLOUD_INIT, ["--mode", "datasource", "--attest", "tdx"], "tpm, sev-snp"],
  ["no provisioner", {}, BESIDE, "neither cloud-init nor"],
  ["both provisioners", { ...CLOUD_INIT, ...IGNITION }, BESIDE, "give --provisioner"],
  [
    "its own ds-identify.cfg",
    { ...CLOUD_INIT, "/etc/cloud/ds-identify.cfg": "" },
    DATASOURCE,
    "has its own",
  ],
  ["Azure's data as well as Bootseal's", IGNITION, [...DATASOURCE, "--azure"], "in beside mode"],
  [
    "a wire server in beside mode",
    CLOUD_INIT,
    [...BESIDE, "--azure-wire-server", "http://127.0.0.1"],
    "in datasource mode",
  ],
  ["no credential", CLOUD_INIT, ["--mode", "datasource"], "exactly one of"],
  [
    "a credential in beside mode",
    CLOUD_INIT,
    [...BESIDE, "--token-file", "/token"],
    "takes none of",
  ],
  [
    "a token over plain HTTP",
    CLOUD_INIT,
    [...DATASOURCE, "--url", "http://boot.example.com"],
    "only over HTTPS",
  ],
  ["a query in the URL", CLOUD_INIT, [...BESIDE, "--url", `${URL}/?os=x`], "no user, query"],
  ["a bad label name", CLOUD_INIT, [...BESIDE, "--host-label", "a b"], "no label name"],
  [
    "a private key for trust.json",
    CLOUD_INIT,
    [...BESIDE, "--trust", keys.paths.root],
    "trust.json is not valid",
  ],
  [
    "a missing program",
    IGNITION,
    ["--mode", "datasource", "--attestation-command", "/attest"],
    "has no /attest",
  ],
  [
    "a path that dracut would run",
    IGNITION,
    ["--mode", "datasource", "--attestation-command", "/$(x)"],
    "absolute path",
  ],
  [
    "a Node that is no program",
    CLOUD_INIT,
    [...BESIDE, "--node", "package.json"],
    "not a Linux program for",
  ],
])("an image with %s is refused", async (_, files, args, reason) => {
  await expectRefusal(await createRoot(files), args, reason);
});

const rewrite = async (path, change) =>
  writeFile(path, change(await readFile(path, "latin1")), "latin1");
const otherMachine = (elf) =>
  `${elf.slice(0, 18)}${elf[18] === "\x3e" ? "\xb7" : "\x3e"}${elf.slice(19)}`;

test.each([
  ["no glibc", (root) => rm(root.library("ld-linux")), "as on musl"],
  ["no libstdc++", (root) => rm(root.library("libstdc++")), "libstdc++.so.6 is missing"],
  [
    "an old libstdc++",
    (root) =>
      rewrite(root.library("libstdc++"), (it) => it.replaceAll("GLIBCXX_3.4.21", "GLIBCXX_0.0.00")),
    "older than GLIBCXX_3.4.21",
  ],
  [
    "another architecture",
    (root) => rewrite(join(root.folder, "bin/sh"), otherMachine),
    "not a Linux program for",
  ],
])("a root with %s is refused", async (_, damage, reason) => {
  const root = await createRoot();
  await damage(root);
  await expectRefusal(root, [...BESIDE, "--node", process.execPath], reason);
});

const ATTESTED = ["--mode", "datasource", "--attestation-command", "/attest"];
const shell = await readFile("/bin/sh", "latin1");
const binary = (text) => program(Buffer.from(text, "latin1"));
const withEnv = (content) => ({ "/attest": program(content), "/usr/bin/env": binary(shell) });

test.each([
  ["is a folder", { "/attest/inside": "" }, "/attest is not a file"],
  ["is not executable", { "/attest": "#!/bin/sh\n" }, "/attest is not executable"],
  ["is empty", { "/attest": program("") }, "nor a script that starts with #!"],
  ["has a byte order mark", { "/attest": program("\ufeff#!/bin/sh\n") }, "byte order mark"],
  ["has CRLF line ends", { "/attest": program("#!/bin/sh\r\necho\r\n") }, "CRLF"],
  ["lacks its interpreter", { "/attest": program("#!/bin/bash -e\n") }, "has no /bin/bash"],
  ["has a relative interpreter", { "/attest": program("#!sh\n") }, "absolute path"],
  ["is its own interpreter", { "/attest": program("#!/attest\n") }, "too many scripts"],
  [
    "has an interpreter that cannot run",
    { "/attest": program("#!/tool\n"), "/tool": "" },
    "/tool is not executable",
  ],
  ["asks env for a missing program", withEnv("#!/usr/bin/env python3\n"), 'has no "python3"'],
  ["gives env two words", withEnv("#!/usr/bin/env sh -e\n"), 'has no "sh -e"'],
  [
    "is for another architecture",
    { "/attest": binary(otherMachine(shell)) },
    "not a Linux program for",
  ],
  ["is cut short", { "/attest": binary(shell.slice(0, -20_000)) }, "cut short"],
  [
    "lacks its loader",
    { "/attest": binary(shell.replace("ld-linux", "ld-other")) },
    "the loader of /attest",
  ],
  [
    "lacks a library",
    { "/attest": binary(shell.replace("libc.so.6", "libz.so.9")) },
    "has no libz.so.9",
  ],
])("an attestation command that %s is refused", async (_, files, reason) => {
  await expectRefusal(await createRoot({ ...CLOUD_INIT, ...files }), ATTESTED, reason);
});

test.each([
  ["a binary", { "/attest": binary(shell) }],
  ["a script for env", withEnv("#! /usr/bin/env -S sh -e\n")],
  [
    "a script for the Node that is being installed",
    { "/attest": program("#!/usr/lib/bootseal/node\n") },
  ],
  [
    "a binary whose library the loader's cache knows",
    {
      "/attest": binary(shell.replace("libc.so.6", "libz.so.9")),
      "/etc/ld.so.cache": "/opt/libz.so.9\0",
    },
  ],
])("%s is taken as an attestation command", async (_, files) => {
  const root = await createRoot({ ...CLOUD_INIT, ...files });
  expect(await root.install(ATTESTED)).toMatchObject({ mode: "datasource" });
});

test("the interpreter that env finds goes into the initramfs, unless dracut would run its name", async () => {
  const rootFor = (name) =>
    createRoot({
      ...IGNITION,
      ...withEnv(`#!/usr/bin/env ${name}\n`),
      [`/usr/bin/${name}`]: binary(shell),
    });
  const root = await rootFor("perl");
  await root.install(ATTESTED);
  expect(await root.read("/etc/dracut.conf.d/50-bootseal.conf")).toContain(
    'install_items+=" /attest /usr/bin/perl "',
  );
  await expectRefusal(await rootFor("$(x)"), ATTESTED, "dracut cannot be given");
});

test("a download that lacks its pinned hash is refused", async () => {
  const root = await createRoot();
  await rewrite(join(root.folder, "bin/sh"), otherMachine);
  const bin = await folderOf({});
  const content =
    '#!/bin/sh\nfor last; do :; done\necho other >"$last/$(echo "$2" | tr @ -).tgz"\n';
  await writeFiles(bin, { npm: { content, mode: 0o755 } });
  await expectRefusal(root, BESIDE, "does not have its pinned hash", {
    env: { PATH: `${bin}:${process.env.PATH}` },
  });
});

test("the pinned hashes are those of package-lock.json", () => {
  for (const { name, integrity } of Object.values(NODE_PACKAGES)) {
    expect(integrity).toBe(lock.packages[`node_modules/${name}`].integrity);
  }
});

test.each([CLOUD_INIT, IGNITION])("only --sync-every installs a timer (%#)", async (files) => {
  const root = await createRoot(files);
  const every = ["--sync-every", "90"];
  const units = join(root.folder, "usr/lib/systemd/system");
  await expectRefusal(root, [...DATASOURCE, ...every], "has no systemd");
  await writeFiles(root.folder, { "/usr/lib/systemd/systemd": "" });
  await expectRefusal(root, [...BESIDE, ...every], "a guest that has a token");
  await root.install([...DATASOURCE, ...every]);
  expect(await readFile(join(units, "bootseal-sync.timer"), "utf8")).toMatch(
    /^OnUnitActiveSec=90$/m,
  );
  await root.install(DATASOURCE);
  expect(await readdir(units, { recursive: true })).toEqual(["timers.target.d"]);
  expect(await root.read("/etc/bootseal/guest.json")).not.toContain("sync");
});
