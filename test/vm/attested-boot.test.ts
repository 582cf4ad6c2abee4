import { existsSync, readFileSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { requireLoopbackOnly } from "../guests/support/loopback.ts";
import { folderOf } from "../support/catalog.ts";
import { codeBlock } from "../support/docs.ts";
import { writeFiles } from "../support/files.ts";
import { CLI, outputOf, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configureTpmCa } from "../support/swtpm.ts";
import { chooseAccelerator } from "./support/accelerator.ts";
import { holdGuidePorts } from "./support/guide-ports.ts";
import { baseImage } from "./support/image.ts";
import { OVMF_VARIABLES, ukifyCommand, variablesWithSystemdOptions } from "./support/uefi.ts";
import { BOOT_MS } from "./support/verifying.ts";

const SECRET = "the secret is 42";
const cwd = await scratchFolder("guide");
const at = (name) => join(cwd, name);
const block = (marker) => ["bash", "-ec", codeBlock("docs/hardware-attestation.md", marker)];
const wrapper = (command) => ({ content: `#!/bin/sh\nexec ${command}\n`, mode: 0o755 });
const env = {};
const servers = {};
const ports = await holdGuidePorts();
const step = (marker, more = {}) =>
  outputOf(block(marker), { cwd, env: { ...env, ...more }, timeoutMs: BOOT_MS });
const changedStep = (marker, from, to) =>
  outputOf(
    block(marker).map((it) => it.replace(from, to)),
    { cwd, env, timeoutMs: BOOT_MS },
  );
const consoleText = () => readFileSync(at("console.log"), "utf8");
const eventually = (check) => vi.waitFor(check, { timeout: BOOT_MS, interval: 500 });

// This is in the image, and runs as root once the instance has its data.
const ATTEST_AGAIN = `#!/bin/sh
bootseal-guest fetch --attest tpm --url https://10.0.2.2:8443 --ca /etc/bootseal/ca.pem \\
  --trust /etc/bootseal/trust.json --out /run/again >/dev/console 2>&1
echo "The closing unit is $(systemctl is-active bootseal-close-attestation)." >/dev/console
`;

// This is in the image too, but only an added argument runs it.
const INTRUDER = `#!/bin/sh
cd /sys/class/tpm/tpm0/pcr-sha256
echo "An intruder ran with PCRs $(cat 8) $(cat 12) $(cat 13)." >/dev/console
`;

beforeAll(async () => {
  // The guide does not restrict its guest's network, so the test itself must have only loopback.
  await requireLoopbackOnly();
  const image = await baseImage("bookworm");
  await outputOf(["cp", "--archive", "--reflink=auto", image.root, at("root")]);
  // Emulated firmware hashes slowly, so the root loses what this boot never reads.
  const unused =
    "usr/share/perl usr/share/i18n usr/lib/udev/hwdb* usr/lib/*/perl usr/lib/*/gconv usr/lib/modules/*/kernel/fs/!(efivarfs) usr/lib/modules/*/kernel/drivers/infiniband usr/lib/modules/*/kernel/drivers/net/ethernet";
  await outputOf(
    [
      "bash",
      "-O",
      "extglob",
      "-ec",
      `rm -r ${unused} etc/systemd/system/*.wants/test-agent.service`,
    ],
    {
      cwd: at("root"),
    },
  );
  await writeFiles(at("root"), {
    "etc/fstab": "",
    "usr/bin/intruder": { content: INTRUDER, mode: 0o755 },
    "var/lib/cloud/scripts/per-boot/attest-again": { content: ATTEST_AGAIN, mode: 0o755 },
  });
  const programs = await folderOf({
    bootseal: wrapper(`${CLI.join(" ")} "$@"`),
    ukify: wrapper(`${(await ukifyCommand()).join(" ")} "$@"`),
    // swtpm would otherwise keep its CA in this machine's /var/lib.
    swtpm_setup: wrapper(
      `/usr/bin/swtpm_setup "$@" --config ${await configureTpmCa(await scratchFolder("ca"))}`,
    ),
    "qemu-system-x86_64": wrapper('/usr/bin/qemu-system-x86_64 "$@" $QEMU_EXTRA'),
  });
  Object.assign(env, {
    PATH: `${programs}:${process.env.PATH}`,
    ACCEL: await chooseAccelerator(image.kernel),
  });

  servers.broker = await start(block("bootseal serve"), /127\.0\.0\.1:8080/, { cwd, env });
  servers.tls = await start(block("OPENSSL-LISTEN"), /listening on/, { cwd, env });
  for (const marker of ["ukify build", "swtpm_setup", "instance put"]) await step(marker);
  Object.assign(env, {
    BOOTSEAL_URL: "http://127.0.0.1:8080",
    BOOTSEAL_TOKEN: readFileSync(at(".bootseal/admin-token"), "utf8").trim(),
  });
});

afterAll(async () => {
  await Promise.all(Object.values(servers).map((it) => it.stop()));
  await ports.stop();
});

afterEach(async () => {
  try {
    process.kill(Number(readFileSync(at("vm.pid"), "utf8")));
  } catch {
    // The guide has stopped the VM already.
  }
  // The next boot needs the TPM's state, which swtpm holds until QEMU has gone.
  await eventually(() => expect([at("vm.pid"), at("tpm.sock")].filter(existsSync)).toEqual([]));
});

/** Boots, and returns the broker's line for the guest's first request. */
async function firstAnswer(more?) {
  const before = servers.broker.output().length;
  await step("-daemonize", more);
  return eventually(() => {
    const lines = servers.broker.output().slice(before).split("\n").slice(0, -1);
    const line = lines.find((it) => it.includes("/instance-data"));
    if (!line) throw new Error(`The guest has not asked. Console:\n${consoleText()}`);
    return line;
  });
}

async function expectRefusal(reason, more?) {
  expect(await firstAnswer(more)).toMatch(reason);
  await eventually(() => expect(consoleText()).toMatch(reason));
  expect(consoleText()).not.toContain(SECRET);
}

test("the guide works as written on Debian 12, and the VM's root cannot attest again", async () => {
  expect(await firstAnswer()).toContain("200");
  expect(await step("instance wait")).toContain(SECRET);
  expect(consoleText()).toMatch(/answered 403: .*its pcr8 is/);
  expect(consoleText()).toContain("The closing unit is active.");
});

test("an argument added through SMBIOS gets nothing", () =>
  expectRefusal(/its pcr12 is/, {
    QEMU_EXTRA: "-smbios type=11,value=io.systemd.stub.kernel-cmdline-extra=debug=1",
  }));

test("another TPM gets nothing", async () => {
  await rename(at("tpm"), at("registered-tpm"));
  try {
    await step("swtpm_setup");
    expect(await firstAnswer()).toContain("not-registered");
  } finally {
    await rm(at("tpm"), { recursive: true });
    await rename(at("registered-tpm"), at("tpm"));
  }
});

describe("an argument in the EFI variable SystemdOptions", () => {
  /** Runs the guide's boot with a variable store that has the argument. */
  async function bootWithVariable() {
    const store = await variablesWithSystemdOptions("systemd.run=/usr/bin/intruder");
    await writeFiles(cwd, { "tampered.fd": store });
    await changedStep("-daemonize", OVMF_VARIABLES, "tampered.fd");
  }

  test("is ignored under the guide's command line", async () => {
    await bootWithVariable();
    await eventually(() => expect(consoleText()).toMatch(new RegExp(`${SECRET}|An intruder`)));
    expect(consoleText()).not.toContain("An intruder");
  });

  test("runs unmeasured without efi=noruntime, so measure gives that image no pins", async () => {
    await changedStep("ukify build", "efi=noruntime", "");
    const measure = [...CLI, "measure", at("esp/EFI/BOOT/BOOTX64.EFI")];
    await expect(outputOf(measure)).rejects.toThrow("needs efi=noruntime");
    await bootWithVariable();
    await eventually(() => expect(consoleText()).toMatch(/An intruder ran with PCRs( 0{64}){3}/));
  });
});

test("a changed initramfs gets nothing", async () => {
  await writeFiles(at("root"), { "etc/motd": "changed" });
  await step("ukify build");
  await expectRefusal(/its image is/);
});
