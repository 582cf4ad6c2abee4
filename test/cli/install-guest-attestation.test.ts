import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { CLOUD_INIT, IGNITION } from "../support/guest-image.ts";
import { createRoot, expectRefusal, otherMachine } from "../support/install-root.ts";

const program = (content) => ({ content, mode: 0o755 });
const ATTESTED = ["--mode", "datasource", "--attestation-command", "/attest"];
const shell = await readFile("/bin/sh", "latin1");
const binary = (text) => program(Buffer.from(text, "latin1"));
const withEnv = (content) => ({ "/attest": program(content), "/usr/bin/env": binary(shell) });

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
