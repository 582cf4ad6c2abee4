import { expect, test } from "vitest";
import { ignition } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { honest } from "../support/guest-proxy.ts";
import { createDisk } from "./support/disk.ts";
import {
  downForReports,
  expectRetries,
  FAILURES,
  PLATFORM_UNITS,
  STOCK_FIRST_BOOT,
  statusAfterReport,
  stockImage,
  TENANT_UNITS,
} from "./support/ignition-report.ts";
import { boot, HOST_ADDRESS } from "./support/machine.ts";
import { asNobody, outputIn } from "./support/verifying.ts";

const broker = await brokerForFile({
  "a/layer.yaml": "",
  "a/units.ign": ignition({ systemd: { units: PLATFORM_UNITS } }),
});
const proxy = await proxyForFile(broker);

test("a stock guest's failed units are reported by side, after an outage and a power cut, and its seed closes", async () => {
  const userData = btoa(ignition({ systemd: { units: TENANT_UNITS } }, "3.3.0"));
  const { token } = await broker.register("core", { userData });
  const seed = `/seed/${token}/ignition`;
  const machine = { disk: await createDisk(await stockImage()), forwards: { 80: proxy.port } };

  proxy.behave = downForReports;
  await using vm = await boot({
    ...machine,
    kernelArgs: [
      ...STOCK_FIRST_BOOT,
      "ignition.platform.id=metal",
      `ignition.config.url=http://${HOST_ADDRESS}${seed}`,
    ],
  });
  await expectRetries(vm, proxy);
  expect(await outputIn(vm, asNobody("cat /etc/bootseal-report/seed-url"))).toContain("denied");
  expect((await broker.request(seed)).status).toBe(200);
  await vm.run("sync");
  await vm.kill();

  proxy.behave = honest;
  await using rebooted = await boot(machine);
  expect(await statusAfterReport(rebooted, broker, "core")).toMatchObject({
    state: "failed",
    failures: FAILURES,
    seed: "closed",
  });
  expect((await broker.request(seed)).status).toBe(410);
  expect(await outputIn(rebooted, "ls /etc/bootseal-report")).toBe("platform\nreport.sh");
});
