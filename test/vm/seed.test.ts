import { expect, test } from "vitest";
import { statusOf } from "../guests/support/reporting.ts";
import { startBroker } from "../support/broker.ts";
import { cloudConfig } from "../support/catalog.ts";
import { down, honest, startProxy } from "../support/guest-proxy.ts";
import { PASSWORD_HASH } from "../support/ssh-keys.ts";
import { cloneDisk, createDisk } from "./support/disk.ts";
import { baseImage } from "./support/image.ts";
import { boot, CLEAN_BOOT, HOST_ADDRESS } from "./support/machine.ts";
import { generateSshKey } from "./support/ssh.ts";
import { BOOT_MS } from "./support/verifying.ts";

const steps = (side) =>
  cloudConfig(`
bootcmd: ["echo ${side}-bootcmd >>/var/log/steps"]
runcmd: ["echo ${side}-runcmd >>/var/log/steps"]
write_files: [{ path: /etc/${side}-file, content: ${side} }]`);
const EVERY_BOOT = "platform-bootcmd\ntenant-bootcmd\n";
const FIRST_BOOT = `${EVERY_BOOT}platform-runcmd\ntenant-runcmd\n`;

test.each(["bookworm", "trixie"])(
  "stock %s boots from a seed URL, reboots with the broker down, is cloned, and reports",
  async (release) => {
    await using broker = await startBroker({
      settings: { BOOTSEAL_PUBLIC_URL: `http://${HOST_ADDRESS}` },
    });
    await broker.publish({ "a/layer.yaml": "", "a/a.yaml": steps("platform") });
    const key = await generateSshKey();
    const register = (id, fields, tenant) =>
      broker.register(id, {
        hostname: id,
        sshKeys: [key.publicKey],
        userData: btoa(tenant),
        ...fields,
      });

    async function inspect(disk, { seedUrl }, user, port, beforeShutdown = async () => {}) {
      const serial = `ds=nocloud-net;s=${seedUrl}`;
      await using machine = await boot({ disk, serial, forwards: { 80: port } });
      expect(await machine.waitForCloudInit(BOOT_MS)).toMatchObject(CLEAN_BOOT);
      const commands = {
        identity: "cat /var/lib/cloud/data/instance-id /etc/hostname",
        files: "cat /etc/platform-file /etc/tenant-file",
        hostKey: "cat /etc/ssh/ssh_host_ed25519_key.pub",
        steps: "cat /var/log/steps",
        shadow: "sudo grep -E '^(ops|guest):' /etc/shadow | cut -d: -f1,2 | sort",
      };
      const { code, stdout, stderr } = await machine.ssh(
        user,
        key,
        Object.values(commands).join("; echo ---; "),
      );
      expect(code, stderr).toBe(0);
      await beforeShutdown();
      await machine.shutdown();
      return Object.fromEntries(
        stdout.split("---\n").map((output, index) => [Object.keys(commands)[index], output]),
      );
    }

    const original = await register("web-1", {}, steps("tenant"));
    const disk = await createDisk(await baseImage(release));
    await using proxy = await startProxy(broker);
    proxy.behave = (request) => (request.body ? down : honest)(request);
    const first = await inspect(disk, original, "debian", proxy.port);
    expect(first).toMatchObject({
      identity: "web-1\nweb-1\n",
      files: "platformtenant",
      steps: FIRST_BOOT,
    });

    const admin = { name: "ops", passwordHash: PASSWORD_HASH };
    const copy = await register("web-2", { admin }, `${steps("tenant")}users: [{ name: guest }]\n`);
    const clone = await cloneDisk(disk);
    proxy.behave = down;
    proxy.requests = [];
    const waitFor = async (id) =>
      expect((await broker.cli(["instance", "wait", id], { timeoutMs: BOOT_MS })).stdout).toBe(
        `${id} is ready\n`,
      );
    const [rebooted, cloned] = await Promise.all([
      inspect(disk, original, "debian", proxy.port, async () => {
        expect(await statusOf(broker, "web-1")).toMatchObject({ state: "pending" });
        proxy.behave = honest;
        await waitFor("web-1");
      }),
      inspect(clone, copy, "ops", broker.port, () => waitFor("web-2")),
    ]);
    expect(rebooted).toEqual({ ...first, steps: FIRST_BOOT + EVERY_BOOT });
    expect(cloned).toMatchObject({
      identity: "web-2\nweb-2\n",
      steps: FIRST_BOOT + FIRST_BOOT,
      shadow: `guest:!\nops:${PASSWORD_HASH}\n`,
    });
    expect(cloned.hostKey).not.toBe(first.hostKey);
    expect(proxy.requests.filter(({ body }) => !body)).toEqual([]);
    for (const [id, { hostKey }] of Object.entries({ "web-1": first, "web-2": cloned })) {
      expect(await statusOf(broker, id)).toMatchObject({
        seed: "closed",
        hostKeys: [hostKey.split(" ", 2).join(" ")],
      });
    }
  },
);
