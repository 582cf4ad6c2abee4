import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { cloudConfig, folderOf } from "../support/catalog.ts";
import { down, honest, startProxy } from "../support/guest-proxy.ts";
import { createDisk } from "./support/disk.ts";
import { baseImage } from "./support/image.ts";
import { boot, CLEAN_BOOT, HOST_ADDRESS } from "./support/machine.ts";
import { generateSshKey } from "./support/ssh.ts";
import { BOOT_MS, outputIn } from "./support/verifying.ts";

// These tests follow one rollout, so they run in order.

const IDENTITY = "hostname; cat /var/lib/cloud/data/instance-id /etc/ssh/*.pub /var/log/ran";
// What any user of a guest can do with the seed URL that cloud-init leaves lying about.
const ASK_FOR_USER_DATA = `python3 -c 'import sys, requests
print(requests.get(sys.argv[1] + "user-data").status_code)' "$(grep -o 'http://[^] ]*/' /var/lib/cloud/instance/datasource)"`;

const broker = await startBroker({ settings: { BOOTSEAL_PUBLIC_URL: `http://${HOST_ADDRESS}` } });
const proxy = await startProxy(broker);
afterAll(() => Promise.all([proxy.stop(), broker.stop()]));

const key = await generateSshKey();
const cwd = await folderOf({
  "key.pub": key.publicKey,
  "good-tenant": "#!/bin/sh\necho tenant >>/var/log/ran\n",
  "bad-tenant": cloudConfig("runcmd: [exit 1]\npower_state: { mode: poweroff }"),
});
const cli = (words) => broker.cli(words.split(" "), { cwd, timeoutMs: BOOT_MS });
const succeeded = { code: 0 };

async function publish(channel, script) {
  const files = { "30-disks/layer.yaml": "", "30-disks/map.sh": `#!/bin/sh\n${script}\n` };
  expect(await cli(`publish ${await folderOf(files)} --channel ${channel}`)).toMatchObject(
    succeeded,
  );
}

/** Runs a command that prints a seed URL, and returns a VM with that URL and a fresh disk. */
async function machineFor(command, release) {
  const { seedUrl } = JSON.parse((await cli(`${command} --json`)).stdout);
  const disk = await createDisk(await baseImage(release));
  return { disk, serial: `ds=nocloud-net;s=${seedUrl}`, forwards: { 80: proxy.port } };
}

const put = (id, tenant) =>
  `instance put ${id} --delivery seed-url --os debian --channel canary --hostname ${id} --ssh-keys key.pub --user-data ${tenant}`;

let machine;
let identity;

test("a canary's failed script is reported after an outage, and stops the rollout", async () => {
  await publish("stable", "true");
  await publish("canary", "exit 1");
  proxy.behave = (request) => (request.body ? down : honest)(request);
  await using vm = await boot(await machineFor(put("web-1", "good-tenant"), "trixie"));
  expect(await vm.waitForCloudInit(BOOT_MS)).toMatchObject({ finished: true });
  expect((await cli("instance wait web-1 --timeout 0")).stderr).toContain("has not reported");

  proxy.behave = honest;
  expect(await cli("instance wait web-1")).toMatchObject({
    code: 1,
    stdout: 'web-1 has failed\n  platform step "30-disks/map.sh"\n',
  });
  expect((await cli("status")).stdout).toContain('1 failed on debian: "30-disks/map.sh"');
  expect(await cli("promote")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("30-disks/map.sh"),
  });
});

test("rebuilt on a fixed revision it is ready, ssh knows it, and its seed is closed", async () => {
  await publish("canary", "echo platform >>/var/log/ran");
  machine = await machineFor("instance rebuild web-1", "trixie");
  await using vm = await boot(machine);
  expect(await cli("instance wait web-1")).toMatchObject(succeeded);

  const { stdout } = await cli(`instance known-hosts web-1 --host 127.0.0.1 --port ${vm.sshPort}`);
  const folder = await folderOf({ known: stdout, unknown: "" });
  expect((await vm.ssh("debian", key, "true", join(folder, "unknown"))).code).toBe(255);
  expect(await vm.ssh("debian", key, ASK_FOR_USER_DATA, join(folder, "known"))).toMatchObject({
    code: 0,
    stdout: "410\n",
  });
  identity = await outputIn(vm, IDENTITY);
  expect(identity).toMatch(/^web-1\nweb-1\nssh-ed25519 .*\nplatform\ntenant$/);
  await vm.shutdown();
});

test("a reboot changes nothing, and asks for nothing", async () => {
  proxy.requests = [];
  await using vm = await boot(machine);
  expect(await vm.waitForCloudInit(BOOT_MS)).toMatchObject(CLEAN_BOOT);
  expect([await outputIn(vm, IDENTITY), proxy.requests]).toEqual([identity, []]);
});

test("a tenant's failure is reported before its poweroff, and the rollout goes on", async () => {
  await using vm = await boot(await machineFor(put("web-2", "bad-tenant"), "bookworm"));
  await vm.waitForExit(BOOT_MS);
  expect(await cli("instance wait web-2 --timeout 0")).toMatchObject({
    code: 1,
    stdout: 'web-2 has failed\n  tenant step "runcmd"\n',
  });
  expect(await cli("promote --min-ready 1")).toMatchObject(succeeded);
});
