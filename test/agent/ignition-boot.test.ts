// A VM shows that a boot works. These tests give that stage of the agent many more kinds of config.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderOf, ignition, unit } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { AGENTS, run, withMounts } from "../support/process.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";

const dropins = [
  { name: "a.conf", contents: "# é😀\n" },
  { name: "b.conf", contents: null },
];
const CONFIGS = [
  unit("a.service", { contents: "# a line\n".repeat(8000), dropins }),
  unit("b.service", { enabled: null, mask: null, contents: null, dropins: null }),
  unit("c.service", { enabled: false }),
  unit("d.service", { enabled: undefined, mask: true, dropins: [] }),
  { systemd: null, storage: null },
  { systemd: { units: null }, storage: { files: null, links: null } },
  {
    storage: {
      files: [{ path: "/etc/systemd/é.conf", mode: 420, contents: { source: "data:," } }],
    },
  },
  { storage: { links: [{ path: "/etc/systemd/system/e.service", target: "/dev/null" }] } },
  {},
];
const broker = await brokerForFile({
  "10-all/layer.yaml": "",
  ...Object.fromEntries(CONFIGS.map((it, index) => [`10-all/${index}.ign`, ignition(it)])),
});

// With no upper layer, the guest's /usr/lib lies over this machine's, which Node still needs.
const MOUNTS = `mount -t overlay -o lowerdir=usr/lib:/usr/lib lib /usr/lib
mount --bind out /usr/lib/ignition; mount --bind cmdline /proc/cmdline
for path in etc sys var/lib; do mount --bind "$path" "/$path"; done`;

async function boot(agent, settings, files = {}) {
  const root = await folderOf({
    ...Object.fromEntries(
      ["out", "sys", "usr/lib/ignition", "var/lib"].map((it) => [`${it}/.keep`, ""]),
    ),
    cmdline: "ro quiet\n",
    "usr/lib/bootseal/os-release": "ID=fedora\nVERSION_ID=42\n",
    "etc/bootseal/trust.json": JSON.stringify(broker.keys.trust),
    "etc/bootseal/guest.json": JSON.stringify({
      url: broker.url,
      deadline: 60,
      rebootDeadline: 0,
      ...settings,
    }),
    ...files,
  });
  const inside = [...withMounts(MOUNTS), ...agent, "boot", "ignition"];
  const { code, stderr } = await run(inside, { cwd: root, env: { NODE_EXTRA_CA_CERTS: "" } });
  const names = globSync("**/*.ign", { cwd: join(root, "out") });
  const written = names.map((name) => [name, readFileSync(join(root, "out", name), "latin1")]);
  return { code, stderr, written: Object.fromEntries(written) };
}

/** The status holds the time of the fetch, so it is only looked for. */
async function expectSameBoot(settings, files?) {
  const onNode = await boot(AGENTS.node, settings, files);
  expect(onNode).toMatchObject({ code: 0 });
  const written = { ...onNode.written, "base.d/50-bootseal-status.ign": expect.any(String) };
  expect(await boot(AGENTS.native, settings, files)).toEqual({ ...onNode, written });
  return written;
}

test("beside a cloud, both agents write the same configs", async () => {
  const written = await expectSameBoot({ mode: "beside" });
  expect(Object.keys(written)).toHaveLength(CONFIGS.length + 1);
});

test.each([
  ["bare", {}],
  ["keys", { sshKeys: [ed25519Key("é")], userData: "H4v/AA0K" }],
  ["suse", { sshKeys: [ed25519Key("a")], selector: { os: "sles" } }],
  ["admin", { admin: { name: "ops", passwordHash: PASSWORD_HASH } }],
])("for the instance %s, both agents write the same configs", async (id, record) => {
  const { token } = await broker.register(id, { delivery: "token", ...record });
  const settings = { mode: "datasource", tokenFile: "/etc/token", syncEvery: 60 };
  const written = await expectSameBoot(settings, { "etc/token": token });
  expect(written).toHaveProperty(["user.ign"]);
  expect(written).toHaveProperty(["base.d/40-bootseal-sync.ign"]);
});

test.each(Object.entries(AGENTS))(
  "the %s agent refuses a config from the kernel",
  async (_, agent) => {
    expect(await boot(agent, { mode: "beside" }, { cmdline: "ro flatcar.config.url=x\n" })).toEqual(
      {
        code: 1,
        stderr: expect.stringContaining("flatcar.config.url would bypass"),
        written: {},
      },
    );
  },
);
