import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, expect, test, vi } from "vitest";
import { layerFromVendorData } from "../../infra/cli/import-vendor-data.ts";
import { startBroker } from "../support/broker.ts";
import { cloudConfig, folderOf } from "../support/catalog.ts";
import { archive, multipart, part } from "../support/vendor-data.ts";
import { configDrive, createJail, RELEASES } from "./support/cloud-init.ts";

const SEED = "/var/lib/cloud/seed";
const log = (word) => `echo ${word} >>/var/log/order`;
const script = (word) => `#!/bin/sh\n${log(word)}\n`;

const broker = await startBroker();
afterAll(() => broker.stop());

/** A second boot tells what runs once from what runs every time. */
async function effects(options, boots) {
  const jail = await createJail(options);
  const { cloudConfig } = await jail.boot();
  for (let boot = 1; boot < boots; boot++) await jail.boot();
  const read = async (path) => ((await jail.exists(path)) ? jail.read(path) : "");
  const order = (await read("/var/log/order")).trim().split("\n");
  return { cloudConfig, order, motd: await read("/etc/motd"), apt: await jail.aptCalls() };
}

/** For each datasource, the options of a jail whose seed folder holds this vendor-data. */
const SEEDS = {
  NoCloud: (vendorData, userData) => ({
    files: {
      [`${SEED}/nocloud/meta-data`]: "instance-id: original\n",
      [`${SEED}/nocloud/user-data`]: userData,
      [`${SEED}/nocloud/vendor-data`]: vendorData,
    },
  }),
  ConfigDrive: (vendorData) => ({
    cloudCfg: configDrive(),
    files: {
      [`${SEED}/config_drive/openstack/latest/meta_data.json`]: '{"uuid": "original"}',
      [`${SEED}/config_drive/openstack/latest/vendor_data.json`]: vendorData,
    },
  }),
  MAAS: (vendorData) => ({
    cloudCfg: { datasource_list: ["MAAS"] },
    files: {
      [`${SEED}/maas/meta-data/instance-id`]: "original",
      [`${SEED}/maas/meta-data/local-hostname`]: "original",
      [`${SEED}/maas/meta-data/vendor-data`]: vendorData,
    },
  }),
};

async function expectSameEffects(
  release,
  vendorData,
  { userData = "", boots = 1, datasource = "NoCloud", cloudCfg = {} } = {},
) {
  const layer = await layerFromVendorData(join(await folderOf({ vendorData }), "vendorData"));
  using stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  layer.report("catalog");
  const revision = await broker.publish(Object.fromEntries(layer.files));
  const { seedUrl } = await broker.register(
    `${release}-${revision.slice(0, 12)}-${datasource.toLowerCase()}`,
    {
      userData: btoa(userData),
    },
  );
  const seed = SEEDS[datasource](vendorData, userData);
  const original = await effects({ release, cloudCfg, ...seed }, boots);
  expect(await effects({ release, cloudCfg, seedUrl }, boots)).toEqual(original);
  return { ...original, said: stderr.mock.calls.join("") };
}

test.each(RELEASES)("imported MIME does what the original did, on %s", async (release) => {
  const steps = `bootcmd: ["${log("bootcmd")}"]
runcmd: ["${log("runcmd")}"]
packages: [chrony]
write_files: [{path: /etc/motd, permissions: 0644, content: "café\\n\\n  two\\n"}]`;
  const message = multipart([
    part("text/x-shellscript", script("overwritten"), { filename: "z.sh" }),
    part("text/x-shellscript", script("z"), { filename: "z.sh" }),
    part("text/cloud-boothook", script("hook-1"), { filename: "z-hook" }),
    part(
      "text/cloud-config",
      cloudConfig(`runcmd: ["${log("replaced")}"]\nntp: {servers: [a], enabled: no}`),
    ),
    multipart(
      [
        part("application/x-gzip", gzipSync(script("gzip"))),
        part("text/plain", `#cloud-boothook\n${script("hook-2")}`, { filename: "a-hook" }),
        part("text/x-shellscript", script("=42ig"), {
          filename: "B.sh",
          "Content-Transfer-Encoding": "quoted-printable",
        }),
      ],
      "inner",
    ),
    part("text/cloud-config", `${steps}\nntp: {pools: [b]}`),
    part("text/jinja2", `## template: jinja\n${script("{{ v1.distro }}")}`, { filename: "a.sh" }),
  ]);
  const original = await expectSameEffects(release, gzipSync(message), { boots: 2 });
  const early = ["hook-1", "hook-2", "bootcmd"];
  expect(original.order).toEqual([...early, "Big", "debian", "gzip", "z", "runcmd", ...early]);
  expect(original.cloudConfig.ntp).toEqual({ pools: ["b"] });
  expect(original.motd).toBe("café\n\n  two\n");
  expect(original.apt.join()).toContain("chrony");
});

test.each(RELEASES)("merge rules and patches give what they gave, on %s", async (release) => {
  const patch = [
    { op: "add", path: "/appended/-", value: "yes" },
    { op: "move", from: "/moved", path: "/dictionary/a~1b" },
    { op: "copy", from: "/appended/0", path: "/appended/1" },
    { op: "test", path: "/unreplaced", value: "first" },
    { op: "replace", path: "/dictionary/x", value: { n: 1.5 } },
  ];
  const merged = (how, content) => ({ "Merge-Type": how, content });
  const { cloudConfig: result } = await expectSameEffects(
    release,
    archive([
      "{appended: [1], prepended: [1], indexed: [{a: 1}, 2], unreplaced: first, joined: a, gone: 1, moved: m, dictionary: {x: 1}}",
      merged(
        "list(append)+dict(no_replace,recurse_list)+str()",
        "{appended: [2], unreplaced: second, dictionary: {z: 2}}",
      ),
      "{prepended: [0], merge_how: [{name: list, settings: [prepend]}, {name: dict, settings: [recurse_array]}]}",
      "{indexed: [{b: 2}, 3, 4], merge_type: 'list(recurse_dict)+dict(recurse_list)'}",
      merged(
        "dict(recurse_str,allow-delete)+str(append)",
        "{joined: b, gone: null, appended: [lost]}",
      ),
      merged("list(append)", "{without_a_dict_merger: lost}"),
      merged("nonsense()", "{unknown_merger: lost}"),
      `#cloud-config-jsonp\n${JSON.stringify(patch)}`,
      '#cloud-config-jsonp\n[{"op":"remove","path":"/joined"},{"op":"remove","path":"/absent"}]',
      `## template: jinja\n${cloudConfig("from_template: {{ v1.distro }}")}`,
    ]),
  );
  expect(result).toEqual({
    appended: [1, 1, 2, "yes"],
    prepended: [0, 1],
    indexed: [{ a: 1, b: 2 }, 3],
    unreplaced: "first",
    joined: "ab",
    dictionary: { x: { n: 1.5 }, z: 2, "a/b": "m" },
    from_template: "debian",
  });
});

test.each(RELEASES)("careless MIME is read as cloud-init reads it, on %s", async (release) => {
  const append = "list(append)+dict(recurse_list)";
  const message = multipart([
    part("text/text/cloud-config", cloudConfig("replaced: [1]\nappended: [1]\ntemplated: [1]")),
    part("text/cloud-config", "replaced: [2]", { "merge-type": append }),
    part("text/cloud-config", "appended: [2]", { "X-Merge-Type": append }),
    part("text/text/jinja2", `## template: jinja\n${cloudConfig("templated: [{{ v1.distro }}]")}`),
    part("text/text/cloud-boothook", script("not-a-hook")),
    part("text/text/x-shellscript-per-boot", script("not-per-boot")),
    part("shellscript", `#cloud-boothook\n${script("no-slash")}`),
    `Content-Type: text/text/x-shellscript; charset="us-ascii"\n${script("no-blank")}\n${log("line")}`,
    script("no-headers"),
    part('text/plain; name="a-lost-name"', script("unnamed")),
    part('text/x-shellscript; name="a-name"', script("named")),
    part("message/rfc822", part("text/plain", script("attached")), {
      "Content-Transfer-Encoding": "7bit",
    }),
    part("text/jinja2", `##template:jinja\n${script("{{ 1 + 1 }}")}`),
  ]).replace(/--\n$/, "\n");
  const { order, cloudConfig: result } = await expectSameEffects(release, message);
  expect(order.join(" ")).toBe(
    "no-slash named not-a-hook not-per-boot no-blank line no-headers unnamed attached 2",
  );
  expect(result).toEqual({ replaced: [2], appended: [1, 2], templated: ["debian"] });
});

test.each(RELEASES)("each part that is named as ignored had no effect, on %s", async (release) => {
  const never = script("never");
  const entries = [
    { type: "text/plain", content: never },
    { type: "text/text/x-shellscript", content: never },
    { type: "text/x-shellscript", content: cloudConfig(`bootcmd: ["${log("never")}"]`) },
    archive([never]),
    "#include\nfile:///absent",
  ];
  const ignored = [
    ...["boot", "instance", "once"].map((per) => part(`text/x-shellscript-per-${per}`, never)),
    part("text/x-shellscript", never, { filename: "same" }),
    part("text/x-shellscript", log("never"), { filename: "same" }),
    part("text/x-shellscript", never, { filename: "%" }),
    part("text/x-shellscript charset=utf-8", never),
    part("text/cloud-boothook", log("never")),
    part("application/octet-stream", never),
    part("application/x-gzip", gzipSync(multipart([part("text/plain", never)], "inner"))),
    part("multipart/mixed", never, { "Content-Transfer-Encoding": "7bit" }),
    part("text/jinja2", never),
    part("text/jinja2", `## template: jinja\n${archive([never])}`),
  ];
  const message = multipart([
    ...ignored,
    part("text/plain", archive(entries)),
    part("text/plain", script("ran")),
  ]);
  const scripts = ["vendor", "per_once", "per_boot", "per_instance", "user"];
  const { order, said } = await expectSameEffects(
    release,
    `${message}--outer\n${part("text/plain", never)}`,
    { boots: 2, cloudCfg: { cloud_final_modules: scripts.map((it) => `scripts_${it}`) } },
  );
  expect(order).toEqual(["ran"]);
  expect(said.match(/Ignored/g)).toHaveLength(ignored.length + entries.length + 1);
});

const documents = [
  cloudConfig(`runcmd: ["${log("replaced")}"]\nlocale: C`),
  multipart([part("text/plain", script("mime"))]),
  script("script"),
  cloudConfig(`runcmd: ["${log("runcmd")}"]`),
];

const asMessage = multipart(
  documents.map((it) => (it.startsWith("#") ? part("text/plain", it) : it)),
  "whole",
);
const asGzip = documents.map((it) => `- !!binary ${gzipSync(it).toString("base64")}\n`);

test.each([
  ["bookworm", "ConfigDrive", JSON.stringify({ "cloud-init": documents, other: script("never") })],
  ["trixie", "ConfigDrive", JSON.stringify(documents)],
  ["bookworm", "MAAS", `cloud-init: |\n${asMessage.replace(/^(?=.)/gm, "  ")}`],
  ["trixie", "MAAS", `cloud-init:\n${asGzip.join("")}`],
])("a wrapper gives what it gave on %s, from %s", async (release, datasource, wrapper) => {
  const { order, cloudConfig: result } = await expectSameEffects(release, wrapper, { datasource });
  expect(order).toEqual(["mime", "script", "runcmd"]);
  expect(result.locale).toBe("C");
});

test("a single document with a secret meets the tenant's user-data as it did", async () => {
  const { order, cloudConfig: result } = await expectSameEffects(
    "trixie",
    cloudConfig(
      `password: hunter2\nbootcmd: ["${log("vendor-early")}"]\nruncmd: ["${log("vendor")}"]`,
    ),
    { userData: cloudConfig(`runcmd: ["${log("tenant")}"]`) },
  );
  expect(order).toEqual(["vendor-early", "tenant"]);
  expect(result.password).toBe("hunter2");
});
