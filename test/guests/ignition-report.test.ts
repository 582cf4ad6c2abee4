import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ignition } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { outputOf } from "../support/process.ts";
import { runIgnition } from "./support/ignition.ts";

const units = [
  {
    name: "a.service",
    contents: `[Unit]\r\nDescription=é\r\n${"#\n".repeat(40_000)}`,
    dropins: [{ name: "empty.conf", contents: "" }, { name: "unwritten.conf" }],
  },
  { name: "enabled.service", enabled: true },
  { name: "masked.service", mask: true },
];
const files = ["/etc/containers/systemd/b.container", "/etc/motd"].map((path) => ({ path }));
const broker = await brokerForFile({
  "a/layer.yaml": "",
  "a/units.ign": ignition({ systemd: { units }, storage: { files } }),
  "a/nulls.ign": ignition({ systemd: { units: null }, storage: null }),
});

async function provision(id, tenant) {
  const { seedUrl } = await broker.register(id, { userData: btoa(tenant) });
  const { code, log, root } = await runIgnition({ url: `${seedUrl}ignition`, writesFiles: true });
  expect(code, log).toBe(0);
  return { root, read: (path) => readFile(join(root, path), "utf8") };
}

test.each(["3.0.0", "3.1.0", "3.2.0", "3.3.0"])(
  "a tenant's config of spec %s merges with the service that reports",
  async (version) => {
    const tenant = ignition(
      { systemd: { units: [{ name: "t.service", enabled: true }] } },
      version,
    );
    const { root, read } = await provision(`spec-${version}`, tenant);
    const presets = await read("etc/systemd/system-preset/20-ignition.preset");
    expect(presets).toContain("enable bootseal-report.service\n");
    expect(presets).toContain("enable t.service\n");
    const { size, mode } = await stat(join(root, "etc/bootseal-report/seed-url"));
    expect([size, mode & 0o777]).toEqual([0, 0o600]);
  },
);

test("a guest is told the platform's units, with what cksum prints for the files that Ignition wrote", async () => {
  const { read } = await provision("list", ignition());
  const sumOf = async (path) =>
    (await outputOf(["cksum"], { input: await read(`etc/systemd/system/${path}`) })).trim();
  expect((await read("etc/bootseal-report/platform")).split("\n")).toEqual([
    "a.service",
    "enabled.service",
    "/etc/containers/systemd/b.container",
    `${await sumOf("a.service")} a.service`,
    `${await sumOf("a.service.d/empty.conf")} empty.conf`,
    "",
  ]);
});

test("a tenant can turn the report off", async () => {
  const off = { name: "bootseal-report.service", enabled: false };
  const userData = btoa(ignition({ systemd: { units: [off] } }));
  const { seedUrl } = await broker.register("off", { userData });
  const { config } = await runIgnition({ url: `${seedUrl}ignition` });
  expect(config.systemd.units).toContainEqual(expect.objectContaining(off));
});
