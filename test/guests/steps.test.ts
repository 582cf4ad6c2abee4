import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { script } from "../support/files.ts";
import { layer } from "../support/layer.ts";
import { multipart, part } from "../support/vendor-data.ts";
import { createJail, RELEASES } from "./support/cloud-init.ts";

const note = (text) => `echo ${text} >>/order`;
const appends = (text, more = "") =>
  `{ path: /order, content: "${text}\\n", append: true, ${more} }`;

const PLATFORM = {
  ...layer(
    "10-steps",
    "",
    `
bootcmd: [${note("bootcmd")}]
write_files: [${appends("files")}, ${appends("deferred", "defer: true")}]
packages: [platform-package]
runcmd: [${note("runcmd")}]`,
  ),
  "10-steps/script.sh": `#!/bin/sh\n${note("script")}\n`,
};
const EVERY_STEP = ["bootcmd", "files", "platform-package", "deferred", "script", "runcmd"];

// These stand-ins add a line to /order when they run. Like the real apt-get, this one installs
// nothing if a name is unknown.
const PROGRAMS = {
  "/var/usrlocal/bin/apt-get": script(`case "$*" in
*misspelt*) exit 100 ;;
*" install "*) for last; do :; done; ${note("$last")} ;;
esac`),
  "/var/usrlocal/bin/puppet": script(`[ "$1" != agent ] || ${note("puppet")}; echo /tmp/puppet`),
};

// Before Linux 6.13, a folder's time moves only at the kernel's tick, and a fast machine writes many
// files in one. Here Python sees that time move for the first handler's file, and never again.
const STOPPED_FOLDER_TIME = {
  "/usr/lib/python3/dist-packages/usercustomize.py": `
import os, types
from importlib import _bootstrap_external as imports
imports._path_stat = lambda path: (
    types.SimpleNamespace(st_mode=os.stat(path).st_mode, st_mtime=min(1, len(os.listdir(path))))
    if path.endswith("/handlers") else os.stat(path))
`,
};

const broker = await brokerForFile({ "10/layer.yaml": "" });

describe.each(RELEASES)("the platform's steps, in cloud-init of Debian %s", (release) => {
  async function provision(catalog, userData = "", files = {}, bootOptions = {}) {
    const record = { revision: await broker.upload(catalog), userData: btoa(userData) };
    const id = crypto.randomUUID();
    const { seedUrl } = await broker.register(id, record);
    const jail = await createJail({
      release,
      seedUrl,
      files: { ...PROGRAMS, "/order": "", ...files },
    });
    const { errors, warnings } = await jail.boot(bootOptions);
    const order = async () => (await jail.read("/order")).split("\n").filter(Boolean);
    return { id, record, jail, errors: errors.join("\n"), warnings, order };
  }

  test("run in the stock order, among the stock modules", async () => {
    const puppet = "puppet: { install: false, exec: true, start_service: false }";
    const perBoot = { "/var/lib/cloud/scripts/per-boot/a": script(note("per-boot")) };
    const { order, errors } = await provision(
      { ...PLATFORM, ...layer("20", "", puppet) },
      "",
      perBoot,
    );
    expect(errors).toBe("");
    expect(await order()).toEqual([
      ...EVERY_STEP.slice(0, 4),
      "puppet",
      "script",
      "per-boot",
      "runcmd",
    ]);
  });

  test.each([
    ["leaves modules out", "cloud_final_modules: [[scripts-user, always]]", ["tenant"], ["tenant"]],
    ["is empty", "cloud_init_modules: []\ncloud_final_modules: null", [], []],
    [
      "repeats every module at each boot",
      `cloud_init_modules: [{ name: write-files, frequency: always }, bootcmd]
cloud_final_modules: [[package-update-upgrade-install, always], [cc_write_files_deferred, always],
  [scripts-vendor, always], scripts-user]`,
      ["tenant"],
      [],
    ],
  ])("run once when the tenant's module list %s", async (_, lists, first, again) => {
    const { jail, order, errors } = await provision(
      PLATFORM,
      cloudConfig(`runcmd: [${note("tenant")}]\n${lists}`),
    );
    expect([errors, await order()]).toEqual(["", [...EVERY_STEP, ...first]]);
    await jail.boot();
    expect(await order()).toEqual([...EVERY_STEP, ...first, "bootcmd", ...again]);
  });

  test.each([
    ["empty", "bootcmd: []\nwrite_files: []\npackages: []\nruncmd: []"],
    ["null", "bootcmd:\nwrite_files:\npackages:\nruncmd:"],
    ["malformed", "bootcmd: { a: b }\nwrite_files: oops\npackages: misspelt\nruncmd: [{ a: b }]"],
    [
      "failing",
      "bootcmd: [exit 1]\nwrite_files: [{ path: /order/x }]\npackages: [misspelt]\nruncmd: [exit 1]",
    ],
    [
      "merged by the tenant's own rule",
      "merge_how: dict(replace)+list()\nbootcmd: []\npackages: []",
    ],
  ])("run when the tenant's lists are %s", async (_, lists) => {
    expect(await (await provision(PLATFORM, cloudConfig(lists))).order()).toEqual(EVERY_STEP);
  });

  test("run on a machine that writes the handler's files within one tick of its clock", async () => {
    const { order, warnings } = await provision(PLATFORM, "", STOPPED_FOLDER_TIME);
    expect([warnings, await order()]).toEqual([[], EVERY_STEP]);
  });

  test("run beside the tenant's own part handlers", async () => {
    const handler = (type) =>
      part(
        "text/part-handler",
        `def list_types(): return ["${type}"]
def handle_part(cloud, kind, name, text):
    if name: open("/order", "a").write(text)`,
      );
    const types = ["text/a", "text/b", "text/c"];
    const { order, warnings } = await provision(
      PLATFORM,
      multipart([...types.map(handler), part("text/c", "handled\n")]),
    );
    expect([warnings, await order()]).toEqual([[], ["handled", ...EVERY_STEP]]);
  });

  test.each([
    ["enabled: false", []],
    ["disabled_handlers: [text/cloud-config]", ["script"]],
    ["disabled_handlers: [text/cloud-config, text/x-shellscript, text/cloud-boothook]", []],
  ])("are turned off by vendor_data's %s", async (setting, left) => {
    const { order, errors } = await provision(PLATFORM, cloudConfig(`vendor_data: { ${setting} }`));
    expect([errors, await order()]).toEqual(["", left]);
  });

  test.each([
    ["bootcmd", "bootcmd: [exit 3]"],
    ["write_files", "write_files: [{ path: /x, owner: absent }]"],
    ["packages", "packages: [misspelt]"],
    ["write_files_deferred", "write_files: [{ path: /x, owner: absent, defer: true }]"],
    ["runcmd", "runcmd: [exit 3]"],
  ])(
    "put a failed %s in the status by name, and the tenant's steps still run",
    async (name, config) => {
      const tenant =
        cloudConfig(`bootcmd: [${note("a")}]\nwrite_files: [${appends("b")}, ${appends("d", "defer: true")}]
packages: [c]\nruncmd: [${note("e")}]`);
      const { errors, order } = await provision(layer("10", "", config), tenant);
      expect(errors).toContain(`'bootseal_${name}'`);
      expect((await order()).join("")).toBe("abcde");
    },
  );

  test("never run again after a failure, so a reboot leaves the tenant's file alone", async () => {
    const files = `[{ path: /app.conf, content: platform }, ${appends("once")}, { path: /x, owner: absent }]`;
    const tenant = cloudConfig("write_files: [{ path: /app.conf, content: tenant }]");
    const { jail, order } = await provision(layer("10", "", `write_files: ${files}`), tenant);
    expect((await jail.boot()).errors).toEqual([]);
    expect([await jail.read("/app.conf"), await order()]).toEqual(["tenant", ["once"]]);
  });

  test("yield a path to the tenant's copy, whichever of them is deferred", async () => {
    const file = (path, content, defer, append = false) => ({ path, content, defer, append });
    const platform = [
      file("/both", "platform", true),
      file("/ours", "platform", true),
      file("/theirs", "platform", false),
      file("/appended", "platform,", true),
    ];
    const tenant = [
      file("/both", "tenant", true),
      file("/etc/../ours", "tenant", false),
      file("/theirs", "tenant", true),
      file("/appended", "tenant", false, true),
    ];
    const { jail, errors } = await provision(
      layer("10", "", `write_files: ${JSON.stringify(platform)}`),
      cloudConfig(`write_files: ${JSON.stringify(tenant)}`),
    );
    const contents = await Promise.all(platform.map(({ path }) => jail.read(path)));
    expect([errors, ...contents]).toEqual(["", "tenant", "tenant", "tenant", "platform,tenant"]);
  });

  test("keep a deferred file whose path the tenant defers too, but never writes", async () => {
    const deferred = (content) => `write_files: [{ path: /a, content: ${content}, defer: true }]`;
    const tenant = cloudConfig(`${deferred("tenant")}\ncloud_final_modules: [scripts-user]`);
    const { jail } = await provision(layer("10", "", deferred("platform")), tenant);
    expect(await jail.read("/a")).toBe("platform");
  });

  test("that the vendor-data gains after the first boot do not run, but for bootcmd", async () => {
    const { id, record, jail, order } = await provision(layer("10", "", "final_message: a"));
    await broker.register(id, { ...record, revision: await broker.upload(PLATFORM) });
    expect((await jail.boot()).errors).toEqual([]);
    expect(await order()).toEqual(["bootcmd"]);
  });

  test("still run when the first boot is cut off before any module", async () => {
    const cut = "#cloud-boothook\n#!/bin/sh\n! rm /cut || kill -9 $PPID\n";
    const { jail, order } = await provision(PLATFORM, cut, { "/cut": "" }, { stages: 2 });
    await jail.boot();
    expect(await order()).toEqual(EVERY_STEP);
  });

  test("still run when the tenant's upgrade replaces cloud-init's modules", async () => {
    const { seedUrl } = await broker.register(crypto.randomUUID(), {
      revision: await broker.upload(layer("10", "", `runcmd: [${note("runcmd")}]`)),
      userData: btoa(cloudConfig("package_upgrade: true")),
    });
    const jail = await createJail({ release, seedUrl });
    const python = async (code) => (await jail.run(["python3", "-c", code])).stdout.trim();

    // The jail's /usr is read-only, so a copy that comes earlier on Python's path is upgraded.
    const local = await python("import site; print(site.getsitepackages()[0])");
    const installed = "/usr/lib/python3/dist-packages/cloudinit";
    await jail.run(["sh", "-ec", `mkdir -p ${local}; cp -a ${installed} ${local}`]);
    const module = `${local}/cloudinit/config/cc_bootcmd.py`;
    expect(await python("import cloudinit.config.cc_bootcmd as m; print(m.__file__)")).toBe(module);
    const upgrade = script(`case "$*" in *dist-upgrade*) echo raise >${module} ;; esac`);
    await jail.write("/var/usrlocal/bin/apt-get", upgrade.content, upgrade.mode);

    await jail.run(["sh", "-c", "cloud-init init --local; cloud-init init; cloud-init modules"]);
    expect((await jail.run(["cloud-init", "modules", "--mode=final"])).code).toBe(0);
    expect([await jail.read(module), await jail.read("/order")]).toEqual(["raise\n", "runcmd\n"]);
  });

  test("leave cloud-init's copy of the tenant's config as it is without them", async () => {
    const tenant = cloudConfig("runcmd: ['true']\ncloud_final_modules: [scripts-user]");
    const copies = [];
    for (const catalog of [PLATFORM, { "10/layer.yaml": "" }]) {
      const { jail } = await provision(catalog, tenant);
      copies.push(await jail.read("/var/lib/cloud/instance/cloud-config.txt"));
    }
    expect(copies[0]).toContain("scripts-user");
    expect(copies[0]).toBe(copies[1]);
  });
});
