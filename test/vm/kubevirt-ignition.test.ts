import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { folderOf, ignition } from "../support/catalog.ts";
import { patched, virtualMachine, yamlOf } from "../support/kubevirt.ts";
import { createDisk, createIso } from "./support/disk.ts";
import {
  STOCK_FIRST_BOOT,
  service,
  statusAfterReport,
  stockImage,
} from "./support/ignition-report.ts";
import { boot, HOST_ADDRESS } from "./support/machine.ts";
import { asNobody, outputIn } from "./support/verifying.ts";

function writingAs(side) {
  const files = ["both", side].map((name) => ({
    path: `/etc/${name}`,
    contents: { source: `data:,${side}%0A` },
  }));
  return ignition({ storage: { files } });
}

const restarted = (command, pause) =>
  `Type=simple\nExecStart=sh -c '${command}'\nRestart=on-failure\nRestartSec=${pause}`;
const UNITS = [
  // Until the test mends it, this one keeps failing, though it is nearly always running.
  service("recovers", restarted("sleep 3; test -e /run/mended", "100ms")),
  // Only the test starts these. The first needs the image's sshd, which is broken by then.
  ...[
    service("needy", "ExecStart=true", "Requires=ssh.service\nAfter=ssh.service"),
    service("patient", restarted("false", "1h")),
  ].map((unit) => ({ ...unit, enabled: false })),
];

test("a guest with stock Ignition and the patched VM's config drive gets its config over the platform's, and reports", async () => {
  await using broker = await startBroker({
    settings: { BOOTSEAL_PUBLIC_URL: `http://${HOST_ADDRESS}` },
  });
  await broker.publish({
    "a/layer.yaml": "",
    "a/a.ign": writingAs("platform"),
    "a/b.ign": ignition({ systemd: { units: UNITS } }),
  });
  const vm = virtualMachine({ cloudInitConfigDrive: { userData: writingAs("tenant") } });
  const { code, stdout, stderr } = await broker.cli(
    "instance put shop.web --delivery seed-url --os fedora --variant coreos --kubevirt vm.yaml".split(
      " ",
    ),
    { cwd: await folderOf({ "vm.yaml": yamlOf(vm) }) },
  );
  expect(code, stderr).toBe(0);
  // The manifest's root disk does not last, but this test's does.
  await broker.api("PATCH", "/v1/instances/shop.web", { reusableSeed: false });
  const { userData } = patched(vm, stdout).spec.template.spec.volumes[1].cloudInitConfigDrive;

  await using machine = await boot({
    disk: await createDisk(await stockImage()),
    drives: [await createIso("config-2", { "openstack/latest/user_data": userData })],
    kernelArgs: [...STOCK_FIRST_BOOT, "ignition.platform.id=kubevirt"],
    forwards: { 80: broker.port },
  });
  expect(await outputIn(machine, "cd /etc; cat platform tenant both hostname")).toBe(
    "platform\ntenant\ntenant\nweb",
  );

  await outputIn(
    machine,
    "until [ -e /etc/ssh/ssh_host_ed25519_key ]; do sleep 1; done; sleep 15; : >/run/mended",
  );
  expect(await statusAfterReport(machine, broker, "shop.web")).toMatchObject({
    state: "ready",
    seed: "closed",
  });

  // The rest runs the service again as it would start on a live system, with units that never
  // recover, another that cannot start, and a user who forges Ignition's log.
  const { seedUrl } = (await broker.api("POST", "/v1/instances/shop.web/token")).body;
  await outputIn(
    machine,
    `journalctl --rotate --vacuum-time=1us; rm -r /run/log/journal/*
    ${asNobody(`logger --tag ignition GET http://${HOST_ADDRESS}/seed/forged/ignition`)}
    logger --tag ignition GET ${seedUrl}ignition
    rm /run/mended; echo Broken >>/etc/ssh/sshd_config
    systemctl restart recovers; systemctl start needy patient
    cd /etc/bootseal-report; touch /run/ostree-live report.json seed-url merged
    journalctl --sync; systemctl start bootseal-report`,
  );
  expect(await statusAfterReport(machine, broker, "shop.web")).toMatchObject({
    failures: ["needy.service", "patient.service", "recovers.service"].map((step) => ({
      side: "platform",
      step,
    })),
    seed: "open",
  });
});
