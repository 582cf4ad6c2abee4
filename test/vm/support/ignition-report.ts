import { expect } from "vitest";
import { writeFiles } from "../../support/files.ts";
import { down, honest } from "../../support/guest-proxy.ts";
import { baseImage, deriveImage, type Image } from "./image.ts";
import type { Machine } from "./machine.ts";
import { BOOT_MS, hostKeyOf, outputIn, rebuildInitramfs } from "./verifying.ts";

/**
 * Ignition enables units by presets, which systemd applies only at a first boot. An empty machine id,
 * which the base image has, does not count as one.
 */
export const UNBOOTED = { "/etc/machine-id": "uninitialized\n" };
/** CoreOS starts the network when Ignition asks for it, and Debian only when told to. */
export const STOCK_FIRST_BOOT = ["ignition.firstboot", "rd.neednet=1", "ip=dhcp"];

/** An image with stock Ignition, whose initramfs has a network and reads ISOs, as a cloud's does. */
export async function stockImage(): Promise<Image> {
  return deriveImage(await baseImage("bookworm", "ignition"), async (root) => {
    const settings = 'dracutmodules+=" network network-legacy "\ndrivers+=" isofs "\n';
    await writeFiles(root, { ...UNBOOTED, "/etc/dracut.conf.d/20-cloud.conf": settings });
    await rebuildInitramfs(root);
  });
}

const text = (service: string, unit = "") =>
  `[Unit]\n${unit}\n[Service]\nType=oneshot\n${service}\n[Install]\nWantedBy=multi-user.target\n`;
export const service = (name: string, ...lines: [service: string, unit?: string]) => ({
  name: `${name}.service`,
  enabled: true,
  contents: text(...lines),
});
const PASS = "ExecStart=true";
const FAIL = "ExecStart=sh -c 'echo secret-output; exit 1'";

export const PLATFORM_UNITS = [
  service("fine", PASS),
  service("broken-\\xc3\\xa9", FAIL),
  { name: "each@.service", contents: text(FAIL) },
  { name: "each@platform.service", enabled: true },
  service("replaced", PASS),
  service("amended", PASS),
  service("hindered", PASS),
  service("malformed", ""),
];
export const TENANT_UNITS = [
  // This one fails only after multi-user.target has been reached.
  service("late", `ExecStartPre=sleep 15\n${FAIL}`, "After=multi-user.target"),
  { name: "each@tenant.service", enabled: true },
  service("replaced", FAIL),
  { name: "amended.service", dropins: [{ name: "more.conf", contents: `[Service]\n${FAIL}\n` }] },
  {
    name: "hindrance.service",
    enabled: true,
    contents: `${text(FAIL, "Before=hindered.service")}RequiredBy=hindered.service\n`,
  },
  service("needy", PASS, "Requires=hindrance.service\nAfter=hindrance.service"),
];

const on = (side: string, names: string[]) =>
  names.map((name) => ({ side, step: `${name}.service` }));
/** What those units come to. The image's own ssh.service fails too, and is no one's step. */
export const FAILURES = [
  ...on("platform", ["broken-\\xc3\\xa9", "each@platform", "malformed"]),
  ...on("tenant", ["amended", "each@tenant", "hindrance", "late", "needy", "replaced"]),
];

const isReport = ({ path }) => path.endsWith("report");
/** The broker serves a guest its data, and is down by the time of the report. */
export const downForReports = (request) => (isReport(request) ? down(request) : honest(request));

/** Waits until the guest has tried twice to report, and checks that its boot ended regardless. */
export async function expectRetries(vm: Machine, proxy): Promise<void> {
  const { failedUnits } = await vm.waitForCloudInit(BOOT_MS);
  expect(failedUnits).toContain("ssh.service");
  expect(failedUnits).not.toContain("bootseal-report.service");
  await expect
    .poll(() => proxy.requests.filter(isReport).length, { timeout: BOOT_MS, interval: 500 })
    .toBeGreaterThan(1);
  expect(JSON.stringify(proxy.requests)).not.toContain("secret-output");
}

/** Returns the instance's status once its guest has no more to send. */
export async function statusAfterReport(vm: Machine, broker, id: string) {
  await vm.waitForCloudInit(BOOT_MS);
  await outputIn(vm, "while systemctl --quiet is-active bootseal-report; do sleep 1; done");
  const { status } = (await broker.api("GET", `/v1/instances/${id}`)).body;
  const log = await outputIn(vm, "journalctl --unit=bootseal-report");
  expect(status.hostKeys, log).toEqual([await hostKeyOf(vm)]);
  return status;
}
