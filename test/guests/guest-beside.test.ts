import { describe, expect, test } from "vitest";
import { cloudConfig, stepsOf } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { smbiosTable } from "../support/guest-image.ts";
import { down, honest, startProxy, withRogueScript } from "../support/guest-proxy.ts";
import { configDrive, noCloud, RELEASES } from "./support/cloud-init.ts";
import { createVerifyingJail, statusIn } from "./support/verifying-jail.ts";

const DRIVE = "/var/lib/cloud/seed/config_drive/openstack/latest";
const metaData = (uuid) => JSON.stringify({ uuid, availability_zone: "eu-1a" });

const broker = await brokerForFile({
  "10-base/layer.yaml": "",
  "10-base/steps.yaml": `${stepsOf("platform")}timezone: UTC\nlocale: C\n`,
  "10-base/template.yaml": `## template: jinja\n${cloudConfig("final_message: on {{ v1.distro }}")}`,
});
const proxy = await proxyForFile(broker);

describe.each(RELEASES)("beside a datasource of %s's cloud-init", (release) => {
  function createVm(
    userData,
    args = [],
    cloudCfg = { datasource_list: [...configDrive().datasource_list, "None"] },
  ) {
    const files = {
      [`${DRIVE}/meta_data.json`]: metaData("vm-1"),
      [`${DRIVE}/user_data`]: userData,
      [`${DRIVE}/vendor_data.json`]: JSON.stringify(cloudConfig("bootcmd: [touch /var/tmp/cloud]")),
    };
    return createVerifyingJail({ release, cloudCfg, files }, proxy, ["--mode", "beside", ...args]);
  }

  test("the platform, the cloud and the tenant all take effect, from one fetch for each instance", async () => {
    const userData = `${stepsOf("tenant")}timezone: Asia/Tokyo\n`;
    const jail = await createVm(userData);
    expect(await jail.boot()).toMatchObject({
      datasource: "ConfigDrive",
      cloudConfig: { timezone: "Asia/Tokyo", locale: "C", final_message: "on debian" },
      errors: [],
    });
    expect(await jail.read("/var/lib/cloud/instance/user-data.txt")).toBe(userData);
    for (const who of ["platform", "cloud", "tenant"])
      expect(await jail.exists(`/var/tmp/${who}`)).toBe(true);
    expect(await statusIn(jail)).toMatchObject({
      instance: null,
      layers: ["10-base"],
      applied: true,
    });

    proxy.behave = down;
    expect(await jail.boot()).toMatchObject({
      instanceId: "vm-1",
      cloudConfig: { locale: "C" },
      errors: [],
    });
    expect(await jail.read("/var/tmp/ran")).toBe("platform\ntenant\n");
    expect(proxy.requests).toHaveLength(1);

    proxy.behave = honest;
    await jail.write(`${DRIVE}/meta_data.json`, metaData("vm-2"));
    expect(await jail.boot()).toMatchObject({ instanceId: "vm-2", errors: [] });
    expect(proxy.requests).toHaveLength(2);
  });

  test("a boot that finds no cloud does not cost the instance its reply", async () => {
    const jail = await createVm(stepsOf("tenant"));
    await jail.boot();
    await jail.run(["mv", "/var/lib/cloud/seed", "/var/lib/cloud/away"]);
    await jail.boot();
    await jail.run(["mv", "-T", "/var/lib/cloud/away", "/var/lib/cloud/seed"]);
    proxy.behave = down;
    expect(await jail.boot()).toMatchObject({ instanceId: "vm-1", errors: [] });
  });

  test("the tenant's opt-out holds", async () => {
    const jail = await createVm(`${stepsOf("tenant")}vendor_data: { enabled: false }\n`);
    expect((await jail.boot()).cloudConfig).not.toHaveProperty("locale");
    expect(await jail.read("/var/tmp/ran")).toBe("tenant\n");
    expect(await jail.exists("/var/tmp/platform")).toBe(false);
    expect(await statusIn(jail)).toMatchObject({ applied: false });
  });

  test("a refusal holds back user-data too, and the next boot applies both", async () => {
    const jail = await createVm(stepsOf("tenant"));
    proxy.behave = withRogueScript;
    expect((await jail.boot()).warnings.join()).toContain("(bad-signature)");
    for (const name of ["rogue", "ran", "tenant"])
      expect(await jail.exists(`/var/tmp/${name}`)).toBe(false);

    proxy.behave = honest;
    expect((await jail.boot()).errors).toEqual([]);
    expect(await jail.read("/var/tmp/ran")).toBe("platform\ntenant\n");
    expect(await jail.exists("/var/tmp/tenant")).toBe(true);
  });

  test("the host sets only the labels that the image allows", async () => {
    const own = ["Region=us", "tier=gold", "rack=1"].flatMap((it) => ["--label", it]);
    const allowed = ["region", "zone", "rack"].flatMap((it) => ["--host-label", it]);
    const jail = await createVm("", [...own, ...allowed]);
    const offered = ["region=eu", "tier=free", "extra=1"].map((it) => `bootseal.label.${it}`);
    await jail.write("/sys/firmware/dmi/tables/DMI", smbiosTable(...offered));
    await jail.boot();
    const labels = Object.entries((await statusIn(jail)).selector).filter(([name]) =>
      name.startsWith("label."),
    );
    expect(Object.fromEntries(labels)).toEqual({
      "label.region": "eu",
      "label.zone": "eu-1a",
      "label.tier": "gold",
      "label.rack": "1",
    });
  });

  test("it works for a datasource that is found only with the network, and has no vendor-data", async () => {
    await using cloud = await startProxy(broker);
    cloud.behave = ({ path }) =>
      ({ "/meta-data": "instance-id: net-1", "/user-data": stepsOf("tenant") })[path] ?? "";
    const jail = await createVm("", [], noCloud(`${cloud.url}/`));
    expect(await jail.boot()).toMatchObject({ instanceId: "net-1", errors: [] });
    expect(await jail.read("/var/tmp/ran")).toBe("platform\ntenant\n");
  });

  test("every datasource that cloud-init ships can be wrapped, and found again by its cache", async () => {
    const check = `
import importlib, pickle, pkgutil, bootseal_cloud_init as ours
from cloudinit import sources
for module in pkgutil.iter_modules(ours.__path__):
    for needs in ([], ["FILESYSTEM"], ["FILESYSTEM", "NETWORK"]):
        for found in sources.list_sources([module.name], needs, [ours.__name__]):
            assert pickle.loads(pickle.dumps(found)).get_vendordata.__module__.startswith(ours.__name__)
            print(found.__name__)`;
    const { stdout, stderr } = await (await createVm("")).run(["python3", "-c", check]);
    expect(stderr).toBe("");
    expect(stdout.split("\n")).toEqual(
      expect.arrayContaining(["DataSourceAzure", "DataSourceEc2Local", "DataSourceOpenStackLocal"]),
    );
  });
});
