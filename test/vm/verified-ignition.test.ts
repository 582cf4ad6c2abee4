import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { IMDS_KEY, imdsReply, ovfDocument } from "../support/azure.ts";
import { ignition } from "../support/catalog.ts";
import { honest, startProxy, tampering } from "../support/guest-proxy.ts";
import { createDisk, createIso } from "./support/disk.ts";
import { baseImage } from "./support/image.ts";
import { HOST_ADDRESS } from "./support/machine.ts";
import {
  BOOT_MS,
  oemString,
  outputIn,
  rebuildInitramfs,
  startPlatform,
  statusOf,
} from "./support/verifying.ts";

const writing = (...files) =>
  ignition({
    storage: {
      files: files.map(([path, text]) => ({ path, overwrite: true, contents: { source: `data:,${text}` } })),
    },
  });
const FIRST_BOOT = ["ignition.firstboot", "ignition.platform.id=metal"];
let platform;

beforeAll(async () => {
  const base = await baseImage("bookworm", "ignition");
  platform = await startPlatform(base, ["--mode", "datasource", "--token-smbios", "oem"], rebuildInitramfs);
  await platform.broker.publish({
    "10-base/layer.yaml": "",
    "10-base/files.ign": writing(["/etc/platform", "platform"], ["/etc/both", "platform"]),
  });
});
afterAll(() => platform?.stop());

async function firstBoot(id, options = {}) {
  const userData = btoa(writing(["/etc/both", "tenant"]));
  const { token } = await platform.broker.register(id, { delivery: "token", hostname: id, userData });
  return platform.boot({
    ...options,
    disk: await createDisk(platform.image),
    smbios: [oemString("token", token)],
    kernelArgs: [...FIRST_BOOT, ...(options.kernelArgs ?? [])],
  });
}

async function expectStopped(vm, reason) {
  await vm.waitForExit(BOOT_MS);
  expect(vm.console()).toContain(reason);
  expect(vm.console()).toContain("reboot: Power down");
  expect(vm.console()).not.toMatch(/Ignition \((?:fetch|disks|files)\)\.\.\.|Switch Root|Press Enter/);
}

test("verified platform data is applied, under the tenant's", async () => {
  platform.proxy.behave = honest;
  await using vm = await firstBoot("good");
  expect(await outputIn(vm, "grep -h . /etc/hostname /etc/platform /etc/both")).toBe(
    "good\nplatform\ntenant",
  );
  expect(vm.console()).toMatch(/Ignition \(files\)\.\.\./);
  expect(await statusOf(vm)).toMatchObject({ instance: "good", layers: ["10-base"], applied: true });
});

test("a bad signature stops the boot, with no shell", async () => {
  const rogue = [{ name: "rogue.ign", config: writing(["/etc/rogue", "rogue"]) }];
  platform.proxy.behave = tampering((claims) => ({ ...claims, ignition: rogue }));
  await using vm = await firstBoot("tampered");
  await expectStopped(vm, "(bad-signature)");
});

test("an ignition.config.url kernel argument stops the boot, and is never fetched", async () => {
  platform.proxy.behave = honest;
  await using host = await startProxy(platform.broker);
  const kernelArgs = [`ignition.config.url=http://${HOST_ADDRESS}/ignition?os=debian`];
  await using vm = await firstBoot("argument", { kernelArgs, forwards: { 80: host.port } });
  await expectStopped(vm, "ignition.config.url would bypass verification");
  expect(host.requests).toEqual([]);
});

test("with --azure, the platform's data, Azure's identity and the tenant's custom data are all applied", async () => {
  // IMDS is a stand-in at the test's own address, and the platform id keeps Ignition from looking for the real one.
  const azure = [
    "--azure-disc",
    "/dev/vdb",
    `--azure-arg=--imds-url=http://${HOST_ADDRESS}`,
    "--azure-arg=--no-resource-disk",
  ];
  const beside = await startPlatform(
    await baseImage("bookworm", "ignition"),
    ["--mode", "beside", ...azure],
    rebuildInitramfs,
  );
  onTestFinished(beside.stop);
  await beside.broker.publish({
    "10-debian/layer.yaml": "match: { os: debian, release: 12 }",
    "10-debian/files.ign": writing(["/etc/platform", "platform"]),
  });
  await using imds = await startProxy(beside.broker);
  imds.behave = () => JSON.stringify(imdsReply());
  const ovf = ovfDocument({ CustomData: btoa(writing(["/etc/tenant", "tenant"])) });

  await using vm = await beside.boot({
    disk: await createDisk(beside.image),
    drives: [await createIso("ovf", { "ovf-env.xml": ovf })],
    forwards: { 80: imds.port },
    kernelArgs: FIRST_BOOT,
  });
  expect(await outputIn(vm, "grep -h . /etc/hostname /etc/platform /etc/tenant")).toBe(
    "web-1\nplatform\ntenant",
  );
  expect(await outputIn(vm, "grep -rh . /home/azureuser/.ssh")).toContain(IMDS_KEY);
});
