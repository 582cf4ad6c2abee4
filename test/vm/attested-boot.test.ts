import { existsSync, readFileSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { cacheEntry } from "../guests/support/cache.ts";
import { requireLoopbackOnly } from "../guests/support/loopback.ts";
import { folderOf } from "../support/catalog.ts";
import { codeBlock } from "../support/docs.ts";
import { writeFiles } from "../support/files.ts";
import { CLI, outputOf, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configureTpmCa } from "../support/swtpm.ts";
import { chooseAccelerator } from "./support/accelerator.ts";
import { baseImage } from "./support/image.ts";
import { BOOT_MS } from "./support/verifying.ts";

const SECRET = "the secret is 42";
const cwd = await scratchFolder("guide");
const at = (name) => join(cwd, name);
const block = (marker) => ["bash", "-ec", codeBlock("docs/attested-boot.md", marker)];
const wrapper = (command) => ({ content: `#!/bin/sh\nexec ${command}\n`, mode: 0o755 });
const env = {};
const servers = {};
const step = (marker, more = {}) =>
  outputOf(block(marker), { cwd, env: { ...env, ...more }, timeoutMs: BOOT_MS });
const consoleText = () => readFileSync(at("console.log"), "utf8");
const eventually = (check) => vi.waitFor(check, { timeout: BOOT_MS, interval: 500 });

// This is in the image, and runs as root once the instance has its data.
const ATTEST_AGAIN = `#!/bin/sh
bootseal-guest fetch --attest tpm --url https://10.0.2.2:8443 --ca /etc/bootseal/ca.pem \\
  --trust /etc/bootseal/trust.json --out /run/again >/dev/console 2>&1
echo "The closing unit is $(systemctl is-active bootseal-close-attestation)." >/dev/console
`;

beforeAll(async () => {
  // The guide does not restrict its guest's network, so the test itself must have only loopback.
  await requireLoopbackOnly();
  const image = await baseImage("bookworm");
  await outputOf(["cp", "--archive", "--reflink=auto", image.root, at("root")]);
  // Emulated firmware hashes slowly, so the root loses what this boot never reads.
  const unused =
    "usr/share/perl usr/share/i18n usr/lib/udev/hwdb* usr/lib/*/perl usr/lib/*/gconv usr/lib/modules/*/kernel/fs usr/lib/modules/*/kernel/drivers/infiniband usr/lib/modules/*/kernel/drivers/net/ethernet";
  await outputOf(["sh", "-ec", `rm -r ${unused} etc/systemd/system/*.wants/test-agent.service`], {
    cwd: at("root"),
  });
  await writeFiles(at("root"), {
    "etc/fstab": "",
    "var/lib/cloud/scripts/per-boot/attest-again": { content: ATTEST_AGAIN, mode: 0o755 },
  });
  const ukify = join(await cacheEntry("systemd-ukify-trixie"), "usr/bin/ukify");
  const stub = join(
    await cacheEntry("systemd-boot-efi-trixie"),
    "usr/lib/systemd/boot/efi/linuxx64.efi.stub",
  );
  const programs = await folderOf({
    bootseal: wrapper(`${CLI.join(" ")} "$@"`),
    ukify: wrapper(`/usr/bin/python3 ${ukify} "$@" --stub ${stub}`),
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

afterAll(() => Promise.all(Object.values(servers).map((it) => it.stop())));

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

test("a changed initramfs gets nothing", async () => {
  await writeFiles(at("root"), { "etc/motd": "changed" });
  await step("ukify build");
  await expectRefusal(/its image is/);
});
