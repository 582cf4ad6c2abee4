import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { cloudConfig } from "../support/catalog.ts";
import { script } from "../support/files.ts";
import { ROOT } from "../support/process.ts";
import { createJail, RELEASES } from "./support/cloud-init.ts";
import { runIgnition } from "./support/ignition.ts";

const SERVERS = [0, 1, 2].map((it) => `${it}.pool.ntp.org`);
const CHRONY_SOURCES = SERVERS.map((it) => `server ${it} iburst\n`).join("");
const HYPERVISOR_CLOCK = "refclock PHC /dev/ptp_hyperv poll 3";
const GETTY = "serial-getty@ttyS0.service";
const MIRROR = "http://mirror.eu-west.example.com";
const IN_REGION = { region: "eu-west" };

const broker = await startBroker();
afterAll(() => broker.stop());
beforeAll(async () =>
  expect((await broker.cli(["publish", join(ROOT, "infra/catalog")])).code).toBe(0),
);

const register = (selector, userData = "") =>
  broker.register(crypto.randomUUID(), {
    selector: { arch: "x86_64", ...selector },
    userData: btoa(userData),
  });

/**
 * Boots with the stock modules that read the starter's keys or could install a package, and expects
 * no complaint.
 */
async function boot(
  release,
  { selector = {}, userData = "", cloudCfg = {}, files = {}, before = "" } = {},
) {
  const { seedUrl } = await register({ os: "debian", ...selector }, userData);
  // Only the tests of RPM distributions name an OS.
  const cloud_config_modules = [selector.os ? "yum_add_repo" : "apt_configure", "ntp", "runcmd"];
  // Debian's cloud images have these settings.
  const apt = { preserve_sources_list: true, generate_mirrorlists: true };
  const jail = await createJail({
    release,
    seedUrl,
    cloudCfg: { cloud_config_modules, apt, ...cloudCfg },
    files: {
      "/usr/bin/lsb_release": script(
        `printf '%s: ${release}\\n' 'Distributor ID' Description Release Codename`,
      ),
      // No systemd runs in the jail. Offline, systemctl still reads and writes the unit files.
      "/usr/local/bin/systemctl": script('SYSTEMD_OFFLINE=1 exec /usr/bin/systemctl "$@"'),
      ...files,
    },
  });
  expect((await jail.run(["sh", "-ec", before])).code).toBe(0);
  const { errors, warnings } = await jail.boot();
  expect([errors, warnings, await jail.aptCalls()]).toEqual([[], [], []]);
  return jail;
}

describe.each(RELEASES)("the starter catalog under cloud-init of Debian %s", (release) => {
  test("installs nothing and fails on nothing where there is no time client, udev or mirror", async () => {
    const jail = await boot(release, { selector: { labels: IN_REGION } });
    expect(await jail.read("/etc/systemd/timesyncd.conf.d/50-platform.conf")).toContain(
      SERVERS.join(" "),
    );
    expect(await jail.read("/etc/apt/mirrors/debian.list")).toBe(`${MIRROR}/debian\n`);
    expect(await jail.exists("/etc/udev/rules.d/66-platform-disks.rules")).toBe(true);
    expect(await jail.exists("/etc/chrony.conf")).toBe(false);
  });

  test("adds to chrony's sources once, and a tenant's own file wins", async () => {
    const jail = await boot(release, {
      files: { "/etc/chrony/chrony.conf": HYPERVISOR_CLOCK, "/etc/chrony.conf": HYPERVISOR_CLOCK },
      userData: cloudConfig("write_files: [{ path: /etc/chrony.conf, content: tenant }]"),
    });
    await jail.boot();
    expect((await jail.read("/etc/chrony/chrony.conf")).replace(/^#.*\n/m, "")).toBe(
      `${HYPERVISOR_CLOCK}\n${CHRONY_SOURCES}`,
    );
    expect(await jail.read("/etc/chrony.conf")).toBe("tenant");
  });

  test.each([
    ["a serial port", "4", "", "enabled"],
    ["no serial port", "0", "", "disabled"],
    ["a masked unit", "4", `mkdir -p /etc/systemd/system; systemctl mask ${GETTY}`, "masked"],
  ])("with %s, of type %s, the getty suits the machine", async (_, type, before, state) => {
    const jail = await boot(release, {
      files: { "/sys/class/tty/ttyS0/type": `${type}\n` },
      before,
    });
    expect((await jail.run(["systemctl", "is-enabled", GETTY])).stdout).toBe(`${state}\n`);
  });

  test.each([
    ["rocky", "8.10", "rockyofficial"],
    ["rocky", "9.6", "Rocky-9"],
    ["rocky", "10.0", "Rocky-10"],
    ["almalinux", "8.10", "AlmaLinux"],
    ["almalinux", "9.6", "AlmaLinux-9"],
  ])("names the signing key that %s %s has", async (os, version, key) => {
    const jail = await boot(release, {
      selector: { os, release: version, labels: IN_REGION },
      cloudCfg: { system_info: { distro: os } },
      files: {
        "/etc/os-release": `ID="${os}"\nVERSION_ID="${version}"\nVERSION="${version} (Name)"\n`,
      },
    });
    const repository = await jail.read("/etc/yum.repos.d/platform-baseos.repo").catch(
      // cloud-init 22 writes the dash as an underscore.
      () => jail.read("/etc/yum.repos.d/platform_baseos.repo"),
    );
    expect(repository).toContain(`baseurl = ${MIRROR}/${os}/$releasever/BaseOS/$basearch/os/\n`);
    expect(repository).toContain(`gpgkey = file:///etc/pki/rpm-gpg/RPM-GPG-KEY-${key}\n`);
  });
});

test("on CoreOS, chrony gets the servers while the files that decide on the hypervisor's clock stay stock", async () => {
  const { seedUrl } = await register({ os: "fedora", variant: "coreos" });
  const { config } = await runIgnition({ url: `${seedUrl}ignition` });
  const files = Object.fromEntries(config.storage.files.map((it) => [it.path, it.contents.source]));
  expect(Object.keys(files)).not.toContain("/etc/chrony.conf");
  expect(Object.keys(files)).not.toContain("/etc/sysconfig/chronyd");

  const path = "/etc/tmpfiles.d/platform-time.conf";
  const jail = await createJail({ files: { [path]: await (await fetch(files[path])).text() } });
  expect((await jail.run(["systemd-tmpfiles", "--create", path])).code).toBe(0);
  expect(await jail.read("/run/chrony-dhcp/platform.sources")).toBe(CHRONY_SOURCES);
});
