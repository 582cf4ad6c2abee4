import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Release } from "../../guests/support/cache.ts";
import { cloudConfig } from "../../support/catalog.ts";
import { honest, startProxy, withRogueScript } from "../../support/guest-proxy.ts";
import { cloneDisk, createDisk, createIso } from "./disk.ts";
import { baseImage } from "./image.ts";
import { CLEAN_BOOT, HOST_ADDRESS } from "./machine.ts";
import { generateSshKey } from "./ssh.ts";
import {
  BOOT_MS,
  expectKeyReplaced,
  expectLoginEnded,
  hostKeyOf,
  oemString,
  outputIn,
  startPlatform,
  statusOf,
} from "./verifying.ts";

const STATIC_NETWORK = `version: 2
ethernets:
  main:
    match: { macaddress: "52:54:00:12:34:56" }
    addresses: [10.0.2.15/24, 10.0.2.77/24]
`;
const ROGUE_SEED = {
  "meta-data": "instance-id: rogue\n",
  "user-data": "#!/bin/sh\ntouch /var/tmp/rogue\n",
};
const ROGUE_CREDENTIAL = `type=11,value=io.systemd.credential.binary:tmpfiles.extra=${btoa("f /var/tmp/rogue")}`;
const IDENTITY =
  "hostname; cat /var/lib/cloud/data/instance-id /etc/ssh/ssh_host_*.pub /etc/netplan/* /var/tmp/ran; ip -4 -br address";

/**
 * Defines tests that boot one disk again and again, with Bootseal as its datasource. At every boot
 * the host also offers seeds of its own, which must be ignored.
 */
export function datasourceStory(release: Release, { outage, clone = false }) {
  let platform, rogue, machine, key, token, revision, identity;

  beforeAll(async () => {
    platform = await startPlatform(await baseImage(release), [
      "--mode",
      "datasource",
      "--token-smbios",
      "oem",
      "--sync-every",
      "10",
    ]);
    rogue = await startProxy(platform.broker);
    rogue.behave = ({ path }) => ROGUE_SEED[path.slice(1)] ?? "";
    key = await generateSshKey();
    revision = await platform.broker.publish({
      "10-base/layer.yaml": "",
      "10-base/run.yaml": cloudConfig("runcmd: [echo platform >>/var/tmp/ran]"),
    });
    ({ token } = await platform.broker.register("web-1", {
      delivery: "token",
      hostname: "web-1",
      sshKeys: [key.publicKey],
      networkConfig: STATIC_NETWORK,
      userData: btoa(cloudConfig("# web-1-secret\nruncmd: [echo tenant >>/var/tmp/ran]")),
    }));
    machine = {
      disk: await createDisk(platform.image),
      uuid: randomUUID(),
      smbios: [oemString("token", token), ROGUE_CREDENTIAL],
      serial: `ds=nocloud-net;s=http://${HOST_ADDRESS}/`,
      drives: [await createIso("cidata", ROGUE_SEED)],
      forwards: { 80: rogue.port },
    };
  });
  afterAll(() => Promise.all([platform?.stop(), rogue?.stop()]));

  test("with a tampered reply, a rogue cidata disk and a rogue serial, nothing is applied", async () => {
    platform.proxy.behave = withRogueScript;
    await using vm = await platform.boot(machine);
    expect(await vm.waitForCloudInit(BOOT_MS)).toMatchObject({ datasource: null });
    expect(vm.console()).toContain("(bad-signature)");
    const traces =
      "ls -d /var/tmp/rogue /var/tmp/ran /var/lib/cloud/instances/* /etc/ssh/ssh_host_* /home/*";
    expect((await vm.run(traces)).stdout).toBe("");
    expect(await outputIn(vm, "hostname")).toBe("localhost");
    expect(rogue.requests).toEqual([]);
    await vm.shutdown();
  });

  test("a good reply provisions, the guest reports and syncs, and the host's seeds change nothing", async () => {
    platform.proxy.behave = honest;
    await using vm = await platform.boot(machine);
    expect(await vm.waitForCloudInit(BOOT_MS)).toMatchObject(CLEAN_BOOT);
    expect((await vm.ssh("debian", key, "hostname; cat /var/tmp/ran")).stdout).toBe(
      "web-1\nplatform\ntenant\n",
    );
    expect((await vm.run("test -e /var/tmp/rogue")).code).toBe(1);
    expect(rogue.requests).toEqual([]);
    expect(await statusOf(vm)).toMatchObject({
      instance: "web-1",
      revision,
      layers: ["10-base"],
      applied: true,
      differences: release === "bookworm" ? [] : ["release"],
    });

    const waited = await platform.broker.cli(["instance", "wait", "web-1"], { timeoutMs: BOOT_MS });
    expect(waited.stdout).toBe("web-1 is ready\n");
    const knownHosts = await platform.broker.cli(["instance", "known-hosts", "web-1"]);
    expect(knownHosts.stdout).toBe(`web-1 ${await hostKeyOf(vm)}\n`);

    const places = "/etc /run /var/lib/bootseal /var/lib/cloud /var/log";
    // The test agent logs its commands, so this one must not spell the token out.
    const pattern = `${token.slice(0, -1)}[${token.at(-1)}]`;
    expect.soft((await vm.run(`grep -rls -D skip -e '${pattern}' ${places}`)).stdout).toBe("");
    const asUser = await vm.ssh("debian", key, `grep -rlsF -D skip web-1-secret ${places}`);
    expect.soft(asUser).toMatchObject({ stdout: "", stderr: "" });
    identity = await outputIn(vm, IDENTITY);
    expect(identity).toContain("10.0.2.77/24");

    // The guest's own timer replaces the first boot's key, and leaves the tenant's.
    const own = await generateSshKey("own");
    await vm.ssh("debian", key, `echo '${own.publicKey}' >>.ssh/authorized_keys`);
    await expectKeyReplaced(vm, platform.broker, "web-1", "debian", key);
    await expectLoginEnded(vm, "root", key);
    expect((await vm.ssh("debian", own, "true")).code).toBe(0);
    await vm.shutdown();
  });

  test(`a reboot with the broker ${outage.name} changes nothing`, async () => {
    platform.proxy.behave = outage;
    await using vm = await platform.boot(machine);
    expect(await vm.waitForCloudInit(BOOT_MS)).toMatchObject(CLEAN_BOOT);
    expect(await outputIn(vm, IDENTITY)).toBe(identity);
    expect(await statusOf(vm)).toMatchObject({
      revision,
      problem: expect.stringContaining("cannot reach"),
    });
    await vm.shutdown();
  });

  if (!clone) return;
  test("a clone of the disk becomes its own instance, and keeps no secret of the old one", async () => {
    platform.proxy.behave = honest;
    const other = await platform.broker.register("web-2", { delivery: "token", hostname: "web-2" });
    const disk = await cloneDisk(machine.disk);
    await using vm = await platform.boot({
      disk,
      uuid: randomUUID(),
      smbios: [oemString("token", other.token)],
    });
    expect(await vm.waitForCloudInit(BOOT_MS)).toMatchObject({ finished: true, errors: [] });
    const now = await outputIn(vm, IDENTITY);
    expect(now).toMatch(/^web-2\nweb-2\nssh-ed25519 /);
    expect(now).not.toContain(identity.match(/ssh-ed25519 (\S+)/)[1]);
    expect(now).not.toContain("10.0.2.77");
    expect((await vm.run("grep -rlsF web-1-secret /var/lib/cloud /var/lib/bootseal")).stdout).toBe(
      "",
    );
  });
}
