import { createHash, randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { logLinesOf } from "../support/log-lines.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { createJail, RELEASES } from "./support/cloud-init.ts";
import { STAYS_UP } from "./support/reporting.ts";

const note = (text) => `echo ${text} >>/order`;
const CATALOG = {
  "10-base/layer.yaml": "",
  "10-base/base.yaml": cloudConfig(`
final_message: "MIME-Version: 1.0"
ntp: { enabled: true, servers: [a] }
packages: [platform-package]
bootcmd: ["${note("platform-bootcmd")}"]
runcmd:
  - ${note("platform-runcmd")}
  - [sh, -c, 'printf %s "$1" >/words', "-", "it's $HOME; é😀"]
write_files:
  - { path: /order, content: "platform-files\\n", append: true }
  - { path: /order, content: "platform-deferred\\n", append: true, defer: true }
  - { path: /shared, content: platform }
  - { path: /binary, content: !!binary AAEC, permissions: "0600" }`),
  "10-base/hook.sh": `\ufeff#cloud-boothook\r\n${note("platform-boothook")}\r\n`,
  "10-base/script.sh": `#!/bin/sh\r\n${note("platform-script")}\r\n`,
  "20-jinja/layer.yaml": "",
  "20-jinja/config.yaml":
    "## template: jinja\n#cloud-config\nntp: { servers: ['{{ v1.distro }}'], enabled: false }\nssh_pwauth: true\nuser: { name: cloud }\n",
  "20-jinja/script.sh": `## template: jinja\n#!/bin/sh\n${note("platform-{{ v1.distro }}")}\n`,
  "30-optional/layer.yaml": "overridable: true",
  "30-optional/a.yaml": cloudConfig(
    `runcmd: ["${note("overridable-runcmd")}"]\nntp: { enabled: true, ntp_client: "{{ kept }}" }`,
  ),
};
const TENANT = cloudConfig(`
package_upgrade: true
packages: [tenant-package]
bootcmd: ["${note("tenant-bootcmd")}"]
runcmd: ["${note("tenant-runcmd")}"]
write_files: [{ path: /shared, content: tenant }]`);

const broker = await brokerForFile(CATALOG);

async function provision(release, userData, fields = {}) {
  const id = crypto.randomUUID();
  const { seedUrl } = await broker.register(id, {
    ...fields,
    userData: Buffer.from(userData).toString("base64"),
  });
  const jail = await createJail({ release, seedUrl });
  return {
    id,
    jail,
    report: await jail.boot(STAYS_UP),
    order: async () => (await jail.read("/order")).trim().split("\n"),
  };
}

describe.each(RELEASES)("cloud-init of Debian %s", (release) => {
  test("runs the platform's steps beside the tenant's, and after a reboot only bootcmd and boothooks", async () => {
    const { jail, report, order } = await provision(release, TENANT);
    expect([report.errors, report.warnings]).toEqual([[], []]);
    const everyBoot = ["platform-boothook", "platform-bootcmd", "tenant-bootcmd"];
    const late = [
      "platform-deferred",
      "platform-script",
      "platform-debian",
      "platform-runcmd",
      "tenant-runcmd",
    ];
    expect(await order()).toEqual([...everyBoot, "platform-files", ...late]);
    expect(await Promise.all(["/shared", "/binary", "/words"].map(jail.read))).toEqual([
      "tenant",
      "\0\x01\x02",
      "it's $HOME; é😀",
    ]);
    expect(report.cloudConfig.ntp).toEqual({
      enabled: true,
      ntp_client: "{{ kept }}",
      servers: ["a", "debian"],
    });
    const aptCalls = await jail.aptCalls();
    expect(aptCalls.map((call) => call.split(" ").at(-1))).toEqual([
      "update",
      "dist-upgrade",
      "tenant-package",
      "platform-package",
    ]);

    expect((await jail.boot()).errors).toEqual([]);
    expect(await order()).toEqual([...everyBoot, "platform-files", ...late, ...everyBoot]);
    expect([await jail.aptCalls(), await jail.read("/shared")]).toEqual([aptCalls, "tenant"]);
  });

  test("honours the tenant's opt-out", async () => {
    const { jail, order } = await provision(release, `${TENANT}vendor_data: { enabled: false }\n`);
    expect(await order()).toEqual(["tenant-bootcmd", "tenant-runcmd"]);
    expect(await jail.exists("/binary")).toBe(false);
  });

  test("gives the record's labels to the platform's jinja and the tenant's, as text", async () => {
    const script = (who) =>
      `## template: jinja\n#!/bin/sh\ncat >/${who} <<'END'\n{{ ds.meta_data.labels | tojson }}\nEND\n`;
    const labels = { rack: "010", country: "no", "fault-domain": "{{ 7 * 7 }}" };
    const { jail, report } = await provision(release, script("tenant"), {
      selector: { os: "debian", labels },
      platform: { "labels.sh": script("platform") },
    });
    expect(report.errors).toEqual([]);
    for (const path of ["/platform", "/tenant"])
      expect(JSON.parse(await jail.read(path))).toMatchObject(labels);
  });

  test("gets the id, hostname, keys and network-config, and retries no request", async () => {
    const sshKeys = [ed25519Key("two words"), `restrict,command="echo a, b" ${ed25519Key()}`];
    const networkConfig = "version: 2\r\nethernets: { eth0: { dhcp4: true } }\r\n";
    const { id, report } = await provision(release, "", {
      hostname: "web-1.example.com",
      sshKeys,
      networkConfig,
    });
    expect(report).toMatchObject({
      instanceId: id,
      hostname: "web-1.example.com",
      publicKeys: sshKeys,
      errors: [],
    });
    const asksForNetwork = release === "trixie";
    if (asksForNetwork)
      expect(report.networkConfig).toEqual({ version: 2, ethernets: { eth0: { dhcp4: true } } });
    const lines = logLinesOf(broker).filter(({ route }) => route.startsWith("/seed/"));
    const parts = lines
      .filter(({ instance }) => instance === id)
      .map(({ route }) => route.split("/").at(-1));
    expect(parts).toEqual([
      ...(asksForNetwork ? ["network-config"] : []),
      "meta-data",
      "user-data",
      "vendor-data",
      "report",
    ]);
    expect(lines.filter(({ status }) => status > 204)).toEqual([]);
  });

  test.each([
    ["cloud-config", TENANT],
    ["a script", "#!/bin/sh\r\ntrue\n"],
    ["gzip", gzipSync(TENANT)],
    [
      "broken MIME",
      'Content-Type: multipart/mixed; boundary="x"\nMIME-Version: 1.0\n\n--x\nContent-Type: text/',
    ],
    ["invalid UTF-8", Buffer.from("#cloud-config\n\xff\xfe\xc3\x28", "latin1")],
    ["random bytes", randomBytes(4096)],
    ["empty", ""],
    ["1 MiB", `#!/bin/sh\n#${"x".repeat(1024 * 1024 - 12)}\n`],
  ])("keeps user-data whole and runs the platform's steps when it is %s", async (_, userData) => {
    const { report, order } = await provision(release, userData);
    expect(report.userDataSha256).toBe(createHash("sha256").update(userData).digest("hex"));
    expect(await order()).toEqual(
      expect.arrayContaining(["platform-files", "platform-bootcmd", "platform-runcmd"]),
    );
    expect((await order()).includes("overridable-runcmd")).toBe(
      !(await order()).includes("tenant-runcmd"),
    );
  });
});
