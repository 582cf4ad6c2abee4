import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { ignition, marked } from "../support/catalog.ts";
import { register } from "../support/evidence/machines.ts";
import { writeFiles } from "../support/files.ts";
import { installGuest } from "../support/guest-image.ts";
import { createCertificate, startProxy } from "../support/guest-proxy.ts";
import { CLI, outputOf } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { createTpmFolder } from "../support/swtpm.ts";
import { createDisk } from "./support/disk.ts";
import { UNBOOTED } from "./support/ignition-report.ts";
import { baseImage, deriveImage } from "./support/image.ts";
import { boot, HOST_ADDRESS } from "./support/machine.ts";
import { KERNEL_ARGS } from "./support/qemu.ts";
import { ukifyCommand } from "./support/uefi.ts";
import { BOOT_MS, outputIn, rebuildInitramfs } from "./support/verifying.ts";

const NAME = "boot.example.test";
const ARGUMENTS = [...KERNEL_ARGS, "systemd.import_credentials=no efi=noruntime nohibernate"];
const ATTEST = `bootseal-guest fetch --attest tpm --url https://${NAME} --ca /etc/bootseal/ca.pem \
  --trust /etc/bootseal/trust.json --out /run/again`;
// systemd runs a generator before any unit, so this is the first chance that the root's code gets.
const GENERATOR = "#!/bin/sh\ncat /sys/class/tpm/tpm0/pcr-sha256/8 >/run/first-pcr8\n";
const USER_DATA = ignition({
  storage: {
    files: [
      { path: "/etc/secret", contents: { source: "data:,42" } },
      {
        path: "/etc/systemd/system-generators/early",
        mode: 0o755,
        contents: { source: `data:;base64,${btoa(GENERATOR)}` },
      },
    ],
  },
});

const broker = await startBroker({
  settings: { BOOTSEAL_ATTESTATION: '[{"name": "tpm", "preset": "tpm"}]' },
});
const certificate = await createCertificate(NAME);
const proxy = await startProxy(broker, certificate);
const tpm = await createTpmFolder();
let image;
let first;
let later;

/** Builds an EFI system partition with the image's UKI, and returns it with that UKI's pins. */
async function buildEsp(...more) {
  const esp = await scratchFolder("esp");
  const uki = join(esp, "EFI/BOOT/BOOTX64.EFI");
  await mkdir(join(uki, ".."), { recursive: true });
  await outputOf([
    ...(await ukifyCommand()),
    ...["build", "--linux", image.kernel, "--initrd", image.initrd, "--output", uki],
    ...["--cmdline", [...ARGUMENTS, "ignition.platform.id=metal", ...more].join(" ")],
  ]);
  return {
    esp,
    pins: JSON.parse(await outputOf([...CLI, "measure", uki, "--ignition", "--json"])),
  };
}

beforeAll(async () => {
  image = await deriveImage(await baseImage("bookworm", "ignition"), async (root) => {
    await writeFiles(root, {
      ...UNBOOTED,
      "/etc/hosts": `127.0.0.1 localhost\n${HOST_ADDRESS} ${NAME}\n`,
      "/etc/dracut.conf.d/hosts.conf": 'install_items+=" /etc/hosts "\n',
      "/ca.pem": certificate.cert,
    });
    const options = ["--mode", "datasource", "--attest", "tpm", "--ca", join(root, "ca.pem")];
    await installGuest(root, `https://${NAME}`, broker.keys, options);
    await rebuildInitramfs(root);
  });
  first = await buildEsp("ignition.firstboot");
  later = await buildEsp();
  await broker.publish(marked("first"));
  const id = (await outputOf([...CLI, "tpm-id", tpm.at("ek-rsa2048.crt")])).trim();
  // The later boot is pinned too, so that nothing but the closed TPM can refuse it.
  const pins = { image: [...first.pins.image, ...later.pins.image] };
  await register(broker, { id, preset: "tpm", pins }, USER_DATA);
});
afterAll(() => Promise.all([proxy.stop(), broker.stop()]));

async function bootFrom({ esp }, disk) {
  const socket = join(await scratchFolder("swtpm"), "control");
  const state = ["--tpmstate", `dir=${tpm.at("state")}`, "--ctrl", `type=unixio,path=${socket}`];
  await outputOf(["swtpm", "socket", "--tpm2", ...state, "--terminate", "--daemon"]);
  return boot({ disk, measured: { esp, tpm: socket }, forwards: { 443: proxy.port } });
}

test("Ignition gets its config by attesting, and the root finds the TPM closed at every boot", async () => {
  const disk = await createDisk(image);
  for (const uki of [first, later]) {
    await using vm = await bootFrom(uki, disk);
    await vm.waitForCloudInit(BOOT_MS);
    expect(vm.console().includes("Ignition (files)")).toBe(uki === first);
    expect(await outputIn(vm, "cat /etc/secret")).toBe("42");
    expect(await outputIn(vm, "cat /run/first-pcr8")).toMatch(/^(?!0+$)\w{64}$/);
    expect(await outputIn(vm, ATTEST)).toMatch(/answered 403: .*its pcr8 is/);
    expect(await outputIn(vm, "journalctl --boot")).not.toContain("ordering cycle");
    await vm.shutdown();
  }
});

test("a root that cannot be mounted leads to no shell", async () => {
  const disk = await createDisk(image);
  await outputOf(["qemu-io", "-c", "write -z 0 1M", disk.path]);
  await using vm = await bootFrom(later, disk);
  await vm.waitForExit(BOOT_MS);
  expect(vm.console()).toMatch(/Finished bootseal-close.*Failed to mount.*reboot: Power down/s);
  expect(vm.console()).not.toMatch(/Switch Root|Press Enter/);
});
