import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { script } from "../support/files.ts";
import { layer } from "../support/layer.ts";
import { multipart, part } from "../support/vendor-data.ts";
import { RELEASES } from "./support/cloud-init.ts";
import { createGuest, STAYS_UP } from "./support/reporting.ts";

const FAILS = "#!/bin/sh\necho secret-output; exit 1\n";
const JINJA = "## template: jinja\n";
// A reboot reaches cloud-init as this signal.
const REBOOT = "kill $PPID; sleep 1";
const PROGRAMS = {
  "/var/usrlocal/bin/apt-get": script(`case "$*" in
*misspelt*) mkdir -p /var/run; touch /var/run/reboot-required; exit 100 ;;
*half-installed*) touch /half-installed; exit 100 ;;
*" install "*) [ ! -e /half-installed ] && mkdir -p /var/run && touch /var/run/reboot-required ;;
*dist-upgrade*) [ ! -e /broken-upgrade ] ;;
*update) [ ! -e /etc/apt/sources.list.d/broken.list ] ;;
esac`),
  "/usr/sbin/reboot": script(`rm /var/run/reboot-required; ${REBOOT}`),
};
const MODULES = {
  cloud_init_modules: ["bootcmd", "write_files", "users_groups"],
  cloud_config_modules: ["timezone", "runcmd"],
};

const config = (yaml, manifest = "") => layer("10", manifest, yaml);
const files = (named) => ({
  "30 disks/layer.yaml": "",
  ...Object.fromEntries(Object.entries(named).map(([name, it]) => [`30 disks/${name}`, it])),
});

const broker = await brokerForFile({ "10/layer.yaml": "" });

describe.each(RELEASES)("the failures in a report from Debian %s", (release) => {
  async function failuresOf(catalog, userData = "", { boots = 1, more = {}, modules = {} } = {}) {
    await using guest = await createGuest(broker, {
      release,
      catalog,
      userData,
      cloudCfg: { ...MODULES, ...modules },
      files: { ...PROGRAMS, ...more },
    });
    for (let boot = 0; boot < boots; boot++) {
      expect(guest.reports()).toEqual([]);
      expect((await guest.jail.boot(STAYS_UP)).output).not.toContain("cannot report");
    }
    expect(guest.reports()).toHaveLength(1);
    const [{ body }] = guest.reports();
    expect(body).not.toMatch(/secret/);
    const { state, failures } = await guest.status();
    expect(state).toBe(failures.length > 0 ? "failed" : "ready");
    return failures.map(({ side, step }) => `${side}: ${step}`);
  }

  test("name the platform's scripts, boothooks, templates and lists as the catalog does", async () => {
    const catalog = {
      ...config(`bootcmd: [exit 1]\npackages: [misspelt]\nruncmd: [exit 1]\ntimezone: Nowhere
write_files: [{ path: /a, owner: absent }, { path: /b, owner: absent, defer: true }]`),
      ...files({
        "broken.yaml": `${JINJA}#cloud-config\nfinal_message: {{ "[" }}\n`,
        "empty.yaml": `${JINJA}#cloud-config\n{% if false %}\nfinal_message: a\n{% endif %}\n`,
        "good.sh": "#!/bin/sh\n",
        "hook.sh": `#cloud-boothook\n${FAILS}`,
        "map, é.sh": FAILS,
        "undefined.sh": `${JINJA}#!/bin/sh\n{{ absent.name }}\n`,
      }),
    };
    const tenant = cloudConfig("bootcmd: ['true']\npackages: [secret]\nruncmd: ['true']");
    expect(await failuresOf(catalog, tenant)).toEqual(
      [
        ...["broken.yaml", "hook.sh", "undefined.sh"].map((it) => `30 disks/${it}`),
        ...["bootcmd", "write_files", "timezone", "packages", "write_files_deferred"],
        ...["30 disks/map, é.sh", "runcmd"],
      ].map((it) => `platform: ${it}`),
    );
  });

  test("give the tenant its own, beside the platform's steps of the same kinds", async () => {
    const catalog = {
      ...config(`bootcmd: ["true"]\npackages: [a]\nruncmd: ["true"]\ntimezone: UTC
package_upgrade: true\nwrite_files: [{ path: /a }, { path: /b, defer: true }]`),
      ...files({ "good.sh": "#!/bin/sh\n" }),
    };
    const tenant = multipart([
      part(
        "text/cloud-config",
        cloudConfig(`bootcmd: [secret]\npackages: [secret-misspelt]\nruncmd: [secret]
timezone: secret\nwrite_files: [{ path: /c, owner: secret }, { path: /d, owner: secret, defer: true }]`),
      ),
      part("text/x-shellscript", FAILS, { filename: "setup.sh" }),
      part("text/x-shellscript-per-boot", FAILS, { filename: "each.sh" }),
    ]);
    expect(await failuresOf(catalog, tenant)).toEqual(
      [
        ...["bootcmd", "write_files", "timezone", "packages", "write_files_deferred"],
        ...["per-boot/each.sh", "runcmd", "setup.sh"],
      ].map((it) => `tenant: ${it}`),
    );
  });

  test("give the platform what fails in a module or folder that the tenant also uses", async () => {
    const perBoot = { path: "/var/lib/cloud/scripts/per-boot/a", permissions: "0755" };
    const catalog = config(
      `package_upgrade: true\nruncmd: [exit 1]
write_files: [${JSON.stringify({ ...perBoot, content: FAILS })}]`,
      "overridable: true",
    );
    const tenant = cloudConfig("packages: [a]");
    expect(await failuresOf(catalog, tenant, { more: { "/broken-upgrade": "" } })).toEqual([
      "platform: package_upgrade",
      "platform: per-boot/a",
      "platform: runcmd",
    ]);
  });

  test("give the tenant the platform's steps that its own settings broke", async () => {
    const catalog = {
      ...config("packages: [a]\nwrite_files: [{ path: /a, defer: true }]"),
      ...files({ "good.sh": "#!/bin/sh\n" }),
    };
    const tenant = cloudConfig(`apt: { sources: { broken: { source: secret } } }
vendor_data: { prefix: /bin/false }\nwrite_files: [{ path: /a, append: true, owner: absent }]
cloud_config_modules: [7]`);
    const more = { "/etc/apt/sources.list.d/broken.list": "" };
    expect(await failuresOf(catalog, tenant, { more })).toEqual(
      ["write_files", "packages", "write_files_deferred", "30 disks/good.sh", "modules-config"].map(
        (it) => `tenant: ${it}`,
      ),
    );
  });

  test("give the tenant a module that fails on a key which the schema omits", async () => {
    const modules = {
      preserve_hostname: false,
      cloud_config_modules: ["update_hostname", "apt_configure"],
    };
    const tenant = cloudConfig("hostname: 1234\napt_sources: secret");
    expect(await failuresOf(config("runcmd: ['true']"), tenant, { modules })).toEqual([
      "tenant: update_hostname",
      "tenant: apt_configure",
    ]);
  });

  test.each([
    ["packages", "[a]"],
    ["ntp", "{ enabled: true, ntp_client: chrony }"],
  ])(
    "give the tenant the platform's %s if it wrote a broken package source",
    async (key, value) => {
      const catalog = config(`${key}: ${value}`);
      const tenant = cloudConfig("write_files: [{ path: /etc/apt/sources.list.d/broken.list }]");
      const modules = { cloud_config_modules: ["ntp"] };
      const more = { "/etc/cloud/templates/chrony.conf.debian.tmpl": "" };
      expect(await failuresOf(catalog, tenant, { modules, more })).toEqual([`tenant: ${key}`]);
    },
  );

  test("give the tenant the platform's steps that follow from its own failures", async () => {
    const catalog = config("packages: [a]\nwrite_files: [{ path: /a, owner: image, defer: true }]");
    const tenant = cloudConfig("packages: [half-installed]\nusers: [7, default]");
    expect(await failuresOf(catalog, tenant)).toEqual(
      ["users_groups", "packages", "write_files_deferred"].map((it) => `tenant: ${it}`),
    );
  });

  test("give the tenant a step that was cut off, if its boothook could have done that", async () => {
    const catalog = files({ "a.sh": "#!/bin/sh\n. /planted\n" });
    const tenant = `#cloud-boothook\n#!/bin/sh\necho '${REBOOT}' >/planted\n`;
    expect(await failuresOf(catalog, tenant, { boots: 2 })).toEqual(["tenant: scripts (cut off)"]);
  });

  test("outlast a tenant's script that reboots, which is no failure", async () => {
    const catalog = {
      ...config("write_files: [{ path: /a, owner: absent }]"),
      ...files({ "a.sh": FAILS }),
    };
    expect(await failuresOf(catalog, `#!/bin/sh\n${REBOOT}\n`, { boots: 2 })).toEqual([
      "platform: write_files",
      "platform: 30 disks/a.sh",
    ]);
  });

  test.each([
    ["a", []],
    ["misspelt", ["platform: packages"]],
  ])("outlast a reboot for the package %s", async (name, expected) => {
    const catalog = config(`packages: [${name}]`);
    const tenant = cloudConfig("package_reboot_if_required: true");
    expect(await failuresOf(catalog, tenant, { boots: 2 })).toEqual(expected);
  });

  test.each([
    ["a reboot", REBOOT],
    ["a power cut", "kill -9 $PPID"],
  ])("include the platform's scripts if %s cuts them off", async (_, cut) => {
    const catalog = files({ "a.sh": `#!/bin/sh\n${cut}\n`, "b.sh": "#!/bin/sh\n" });
    expect(await failuresOf(catalog, "", { boots: 2 })).toEqual(["platform: scripts (cut off)"]);
  });

  test("keep the platform's when the tenant has more than a report can hold", async () => {
    const scripts = Array.from({ length: 120 }, (_, index) =>
      part("text/x-shellscript-per-boot", FAILS, { filename: `${index}`.padEnd(200, "x") }),
    );
    const failures = await failuresOf(config("runcmd: [exit 1]"), multipart(scripts));
    expect([failures.length, failures[0]]).toEqual([50, "platform: runcmd"]);
  });
});
