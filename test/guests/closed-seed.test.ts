import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { script } from "../support/files.ts";
import { layer } from "../support/layer.ts";
import { createJail, RELEASES, withAccounts } from "./support/cloud-init.ts";
import { createGuest, giveSeedUrl, STAYS_UP, takeDisk } from "./support/reporting.ts";

const CATALOG = layer("10", "", "runcmd: [echo once >>/ran]");
// Stock images list the None datasource, which provisions a machine that finds no other.
const STOCK = { ...withAccounts(), datasource_list: ["NoCloud", "None"] };

const broker = await brokerForFile(CATALOG);

async function provision(release, options = {}) {
  const guest = await createGuest(broker, {
    release,
    catalog: CATALOG,
    cloudCfg: STOCK,
    systemd: true,
    ...options,
    files: { "/etc/ssh/sshd_config": "", ...options.files },
  });
  await guest.jail.boot(STAYS_UP);
  guest.proxy.requests = [];
  return guest;
}

const identityOf = (jail) =>
  Promise.all(
    ["/ran", "/var/lib/cloud/data/instance-id", "/etc/ssh/ssh_host_ed25519_key.pub"].map(jail.read),
  );

describe.each(RELEASES)("the seed of a guest with Debian %s", (release) => {
  test("closes, and is not fetched after a reboot or with a new Python", async () => {
    await using guest = await provision(release);
    const { jail } = guest;
    expect((await broker.request(`${new URL(guest.seedUrl).pathname}user-data`)).status).toBe(410);
    const identity = await identityOf(jail);
    expect((await jail.boot(STAYS_UP)).errors).toEqual([]);
    await jail.write("/var/lib/cloud/data/python-version", "3.0");
    expect((await jail.boot(STAYS_UP)).errors).toEqual([]);
    expect([await identityOf(jail), guest.proxy.requests]).toEqual([identity, []]);
  });

  test("closes if its URL is in the SMBIOS serial", async () => {
    await using guest = await createGuest(broker, { release, systemd: true, seedUrl: undefined });
    await guest.jail.write(
      "/sys/class/dmi/id/product_serial",
      `ds=nocloud-net;s=${guest.seedUrl}\n`,
    );
    await guest.jail.boot(STAYS_UP);
    expect(await guest.status()).toMatchObject({ state: "ready", seed: "closed" });
  });

  test("is noted in a file that no later boot rewrites, since a power cut could empty it", async () => {
    await using guest = await provision(release);
    const changed = ["sh", "-c", "date -r /var/lib/cloud/bootseal-seed-url +%s.%N"];
    const { stdout } = await guest.jail.run(changed);
    await guest.jail.boot({ stages: 2 });
    expect(await guest.jail.run(changed)).toMatchObject({ code: 0, stdout });
  });

  test("is not replaced by another datasource if cloud-init's cache is damaged", async () => {
    await using guest = await provision(release);
    const identity = await identityOf(guest.jail);
    await guest.jail.write("/var/lib/cloud/instance/obj.pkl", "damaged");
    expect((await guest.jail.boot()).datasource).toBeNull();
    expect(await identityOf(guest.jail)).toEqual(identity);
  });

  test.each([
    ["it has no systemd", { systemd: false }],
    ["it is a live system", { files: { "/var/usrlocal/bin/stat": script("echo overlayfs") } }],
    [
      "its tenant turns boothooks off",
      { userData: cloudConfig("vendor_data: { disabled_handlers: [text/cloud-boothook] }") },
    ],
    [
      "its tenant removes the marker that stops cloud-init from fetching again",
      { userData: "#!/bin/sh\nrm /var/lib/cloud/instance/manual-*\n" },
    ],
    [
      "its tenant adds another seed URL",
      { userData: "#!/bin/sh\necho http://127.0.0.1:9/seed/a >/etc/cloud/note\n" },
    ],
  ])("stays open after the report if %s", async (_, options) => {
    await using guest = await provision(release, options);
    expect(await guest.status()).toMatchObject({ state: "ready", seed: "open" });
  });

  test.each([
    ["turns vendor-data off", cloudConfig("vendor_data: { enabled: false }")],
    ["cleans cloud-init's state", "#!/bin/sh\ncloud-init clean\n"],
  ])("stays open, with no report, if the tenant %s", async (_, userData) => {
    await using guest = await provision(release, { userData });
    expect(await guest.status()).toMatchObject({ state: "pending", seed: "open" });
  });

  test("closes if the tenant turns off only the platform's cloud-config", async () => {
    const userData = cloudConfig("vendor_data: { disabled_handlers: [text/cloud-config] }");
    await using guest = await provision(release, { userData });
    expect(await guest.status()).toMatchObject({ state: "ready", seed: "closed" });
  });
});

test("a closed seed is not fetched after an upgrade from cloud-init 22 to 25", async () => {
  await using guest = await provision("bookworm");
  const upgraded = await createJail({ release: "trixie", systemd: true });
  await takeDisk(upgraded, guest.jail);
  expect(await upgraded.boot(STAYS_UP)).toMatchObject({
    version: expect.stringMatching(/^25/),
    errors: [],
  });
  expect(await identityOf(upgraded)).toEqual(await identityOf(guest.jail));
  expect(guest.proxy.requests).toEqual([]);
});

test("a clone provisions afresh if cloud-init takes the URL's token from the firmware", async () => {
  const options = { release: "trixie", catalog: CATALOG, systemd: true };
  await using original = await createGuest(broker, options);
  await using clone = await createGuest(broker, options);
  await giveSeedUrl(original.jail, `${original.proxy.url}/seed/__dmi.chassis-asset-tag__/`);
  const boot = async ({ jail, seedUrl }) => {
    await jail.write("/sys/class/dmi/id/chassis_asset_tag", `${seedUrl.split("/").at(-2)}\n`);
    return jail.boot(STAYS_UP);
  };
  await boot(original);
  await takeDisk(clone.jail, original.jail);
  expect(await boot(clone)).toMatchObject({ instanceId: clone.id, errors: [] });
  for (const guest of [original, clone])
    expect(await guest.status()).toMatchObject({ state: "ready", seed: "open" });
});
