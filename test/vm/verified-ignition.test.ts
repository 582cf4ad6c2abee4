import { afterAll, beforeAll, expect, test } from "vitest";
import { IMDS_KEY, imdsReply, ovfDocument } from "../support/azure.ts";
import { ignition } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { moveAgentAside } from "../support/guest-image.ts";
import { honest, httpReply, raw, startProxy, tampering } from "../support/guest-proxy.ts";
import { COREOS_STAND_INS, TRACES } from "./support/coreos-stand-ins.ts";
import { createDisk, createIso } from "./support/disk.ts";
import {
  downForReports,
  expectRetries,
  FAILURES,
  PLATFORM_UNITS,
  statusAfterReport,
  TENANT_UNITS,
  UNBOOTED,
} from "./support/ignition-report.ts";
import { baseImage } from "./support/image.ts";
import { HOST_ADDRESS } from "./support/machine.ts";
import { generateSshKey } from "./support/ssh.ts";
import {
  asNobody,
  BOOT_MS,
  expectKeyReplaced,
  oemString,
  outputIn,
  rebuildInitramfs,
  startPlatform,
  statusOf,
} from "./support/verifying.ts";

const writing = (...files) =>
  ignition({
    storage: {
      files: files.map(([path, text]) => ({
        path,
        overwrite: true,
        contents: { source: `data:,${text}` },
      })),
    },
  });
const FIRST_BOOT = ["ignition.firstboot", "ignition.platform.id=metal"];
const HARMLESS = [
  "afterburn-checkin",
  "afterburn-hostname",
  "afterburn-network-kargs--provider=metal",
];
// The real agent, unless a kernel argument asks for one that exits 0 without its whole result.
const launcherOf = (real) => `#!/bin/sh
read -r arguments </proc/cmdline
case $arguments in *test.idle=$1*) exit 0 ;; esac
${real} "$@" || exit
case $arguments in *test.partial*) rm /usr/lib/ignition/user.ign ;; esac
`;
const [recordKey, tenantKey] = [await generateSshKey("record"), await generateSshKey("tenant")];
let platform;
let azure;
let imds;

async function finishImage(root) {
  const real = await moveAgentAside(root);
  await writeFiles(root, {
    "/etc/dracut.conf.d/real-agent.conf": `install_items+=" ${real} "\n`,
    // CoreOS's sshd reads the file that Ignition writes keys to, and Debian's must be told to.
    "/etc/ssh/sshd_config.d/ignition.conf":
      "AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys.d/ignition\n",
    ...COREOS_STAND_INS,
    ...UNBOOTED,
    "/usr/bin/bootseal-guest": { content: launcherOf(real), mode: 0o755 },
  });
  await rebuildInitramfs(root);
}

beforeAll(async () => {
  const base = await baseImage("bookworm", "ignition");
  platform = await startPlatform(
    base,
    ["--mode", "datasource", "--token-smbios", "oem", "--sync-every", "10"],
    finishImage,
  );
  await platform.broker.publish({
    "10-base/layer.yaml": "",
    "10-base/files.ign": writing(["/etc/platform", "platform"], ["/etc/both", "platform"]),
    "10-base/units.ign": ignition({ systemd: { units: PLATFORM_UNITS } }),
  });

  // IMDS is a stand-in at the test's own address, and the platform id keeps Ignition from looking
  // for the real one.
  const azureArgs = [
    "--azure-disc",
    "/dev/vdb",
    `--azure-arg=--imds-url=http://${HOST_ADDRESS}`,
    "--azure-arg=--no-resource-disk",
  ];
  azure = await startPlatform(base, ["--mode", "beside", ...azureArgs], finishImage);
  await azure.broker.publish({
    "10-debian/layer.yaml": "match: { os: debian, release: 12 }",
    "10-debian/files.ign": writing(["/etc/platform", "platform"]),
  });
  imds = await startProxy(azure.broker);
  imds.behave = () => JSON.stringify(imdsReply());
});
afterAll(() => Promise.all([platform?.stop(), azure?.stop(), imds?.stop()]));

async function firstBoot(id, options = {}) {
  const userData = btoa(
    JSON.stringify({
      ...JSON.parse(writing(["/etc/both", "tenant"])),
      systemd: { units: TENANT_UNITS },
      passwd: { users: [{ name: "core", sshAuthorizedKeys: [tenantKey.publicKey] }] },
    }),
  );
  const { token } = await platform.broker.register(id, {
    delivery: "token",
    hostname: id,
    sshKeys: [recordKey.publicKey],
    userData,
  });
  return platform.boot({
    disk: await createDisk(platform.image),
    ...options,
    smbios: [oemString("token", token)],
    kernelArgs: [...FIRST_BOOT, ...(options.kernelArgs ?? [])],
  });
}

async function expectStopped(vm, reason) {
  await vm.waitForExit(BOOT_MS);
  expect(vm.console()).toMatch(reason);
  expect(vm.console()).toContain("reboot: Power down");
  expect(vm.console()).not.toMatch(
    /Ignition \((?:fetch|disks|files)\)\.\.\.|Switch Root|Press Enter/,
  );
}

/** The stand-ins that ran in this boot, which must have ended well. */
async function tracesIn(vm) {
  await vm.waitForCloudInit(BOOT_MS);
  expect(await outputIn(vm, "systemctl is-active multi-user.target")).toBe("active");
  expect(await outputIn(vm, "journalctl --boot")).not.toContain("ordering cycle");
  return (await outputIn(vm, `ls ${TRACES}`)).split("\n");
}

test("verified platform data is applied under the tenant's, nothing of the host's at any boot, the report outlasts an outage, and keys are synced", async () => {
  platform.proxy.behave = downForReports;
  const disk = await createDisk(platform.image);
  const uuid = crypto.randomUUID();
  await using vm = await firstBoot("good", { disk, uuid });
  expect(await outputIn(vm, "grep -h . /etc/hostname /etc/platform /etc/both")).toBe(
    "good\nplatform\ntenant",
  );
  expect(vm.console()).toMatch(/Ignition \(files\)\.\.\./);
  expect(await statusOf(vm)).toMatchObject({
    instance: "good",
    layers: ["10-base"],
    applied: true,
  });
  expect(await tracesIn(vm)).toEqual(HARMLESS);
  expect((await outputIn(vm, "cat /run/ignition-folders")).split("\n")).toEqual([
    "ignition-fetch /usr/lib/ignition /usr/lib/ignition",
    "ignition-files /usr/lib/ignition /usr/lib/ignition",
  ]);

  await expectRetries(vm, platform.proxy);
  expect(await outputIn(vm, asNobody("cat /var/lib/bootseal/reporter.json"))).toContain("denied");
  const asClone = `echo other >/run/uuid; mount --bind /run/uuid /sys/class/dmi/id/product_uuid
    bootseal-guest report --file /etc/bootseal-report/report.json`;
  expect(await outputIn(vm, `unshare --mount sh -ec '${asClone}'`)).toContain("a clone cannot");

  // sshd may have started before there was a host key.
  await outputIn(vm, "systemctl reset-failed ssh; systemctl restart ssh");
  await expectKeyReplaced(vm, platform.broker, "good", "core", recordKey);
  expect((await vm.ssh("core", tenantKey, "true")).code).toBe(0);

  await vm.shutdown();
  platform.proxy.behave = honest;
  await using rebooted = await platform.boot({ disk, uuid });
  expect(await tracesIn(rebooted)).toEqual(["afterburn-checkin"]);
  expect(await statusAfterReport(rebooted, platform.broker, "good")).toMatchObject({
    state: "failed",
    failures: FAILURES,
  });
});

test("a 101 Switching Protocols stops the boot", async () => {
  platform.proxy.behave = raw(httpReply(101, "", true));
  await using vm = await firstBoot("upgraded");
  await expectStopped(vm, /bootseal-guest: .*\b101\b/);
});

test("an agent that exits 0 with only part of its result stops the boot", async () => {
  platform.proxy.behave = honest;
  await using vm = await firstBoot("partial", { kernelArgs: ["test.partial"] });
  await expectStopped(vm, "ended without writing /usr/lib/ignition/user.ign");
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

async function azureBoot(kernelArgs = []) {
  const ovf = ovfDocument({ CustomData: btoa(writing(["/etc/tenant", "tenant"])) });
  return azure.boot({
    disk: await createDisk(azure.image),
    drives: [await createIso("ovf", { "ovf-env.xml": ovf })],
    forwards: { 80: imds.port },
    kernelArgs: [...FIRST_BOOT, ...kernelArgs],
  });
}

test("with --azure, the platform's data, Azure's identity and the tenant's custom data are all applied", async () => {
  await using vm = await azureBoot();
  expect(await outputIn(vm, "grep -h . /etc/hostname /etc/platform /etc/tenant")).toBe(
    "web-1\nplatform\ntenant",
  );
  expect(await outputIn(vm, "grep -rh . /home/azureuser/.ssh")).toContain(IMDS_KEY);
  // This VM's data is not protected, so it goes on trusting the host's keys.
  expect(await tracesIn(vm)).toEqual([...HARMLESS, "afterburn-sshkeys"]);
});

test.each([
  ["boot", "base.d/50-bootseal-status.ign"],
  ["azure", "user.ign"],
])(
  "beside a cloud, `bootseal-guest %s` that exits 0 with nothing written stops the boot",
  async (command, file) => {
    await using vm = await azureBoot([`test.idle=${command}`]);
    await expectStopped(vm, `ended without writing /usr/lib/ignition/${file}`);
  },
);
