import { stat } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { smbiosTable } from "../support/guest-image.ts";
import { down, honest, silent, withRogueScript } from "../support/guest-proxy.ts";
import { RELEASES } from "./support/cloud-init.ts";
import { STAYS_UP } from "./support/reporting.ts";
import { createVerifyingJail, statusIn } from "./support/verifying-jail.ts";

const NETWORK = { version: 2, ethernets: { eth0: { addresses: ["10.1.2.3/24"] } } };
const HOST_KEY = "/etc/ssh/ssh_host_ed25519_key";

const broker = await brokerForFile({
  "10-base/layer.yaml": "",
  "10-base/run.yaml": cloudConfig("runcmd: [echo platform >>/var/tmp/ran]"),
});
const proxy = await proxyForFile(broker);
const { revision } = broker;

const record = (id) => ({
  delivery: "token",
  hostname: id,
  networkConfig: JSON.stringify(NETWORK),
  userData: btoa(cloudConfig(`# secret-of-${id}\nruncmd: [echo tenant >>/var/tmp/ran]`)),
});

async function placeIn(jail, uuid, token) {
  await jail.write("/sys/class/dmi/id/product_uuid", `${uuid}\n`, 0o400);
  await jail.write(
    "/sys/firmware/dmi/tables/DMI",
    smbiosTable(token ? `bootseal.token=${token}` : "other"),
    0o400,
  );
}

describe.each(RELEASES)("as the datasource of %s's cloud-init", (release) => {
  async function createVm(name, args = []) {
    const id = `${name}-${release}`;
    const { token } = await broker.register(id, record(id));
    const files = {
      "/var/lib/cloud/seed/nocloud/meta-data": "instance-id: rogue\n",
      "/var/lib/cloud/seed/nocloud/user-data": "#!/bin/sh\ntouch /var/tmp/rogue\n",
    };
    const mode = ["--mode", "datasource", "--token-smbios", "oem"];
    const jail = await createVerifyingJail({ release, files }, proxy, [...mode, ...args]);
    await placeIn(jail, "uuid-1", token);
    return { id, token, jail };
  }

  test("a refused first boot applies nothing, and the next one provisions", async () => {
    const { id, token, jail } = await createVm("first");
    proxy.behave = withRogueScript;
    const refused = await jail.boot();
    expect(refused.datasource).toBeNull();
    expect(refused.warnings.join()).toContain("(bad-signature)");
    expect(await statusIn(jail)).toContain("nothing was applied: the reply's signature");

    proxy.behave = honest;
    const boot = await jail.boot();
    expect(boot).toMatchObject({
      instanceId: id,
      hostname: id,
      networkConfig: NETWORK,
      errors: [],
      warnings: [],
    });
    expect(await jail.read("/var/tmp/ran")).toBe("platform\ntenant\n");
    expect(await jail.exists("/var/tmp/rogue")).toBe(false);
    expect(boot.log + boot.output).not.toContain(token);
    expect((await stat(await jail.hostPath("/var/lib/bootseal/reply.json"))).mode & 0o777).toBe(
      0o600,
    );

    const { stdout } = await jail.run(["bootseal-guest", "status"]);
    expect(stdout).toContain(
      `Revision  ${revision}\nLayers    10-base\nApplied   yes, by cloud-init\n`,
    );
    expect(stdout).toContain(
      release === "trixie" ? "the layers are for release 12, not 13" : "OS        matches",
    );
  });

  test("a reboot keeps the instance whatever the broker does, and takes up a changed record", async () => {
    const { id, jail } = await createVm("reboot");
    await jail.boot();
    for (const behave of [down, silent, withRogueScript]) {
      proxy.behave = behave;
      const boot = await jail.boot();
      expect(boot).toMatchObject({ instanceId: id, networkConfig: NETWORK, errors: [] });
      expect(boot.warnings.join()).toContain("keeping the last verified reply");
    }
    proxy.behave = honest;
    await placeIn(jail, "uuid-1", undefined);
    expect(await jail.boot()).toMatchObject({ instanceId: id, errors: [] });

    await broker.register(id, {
      ...record(id),
      platform: { hook: "#cloud-boothook\n#!/bin/sh\necho hook >>/var/tmp/ran\n" },
    });
    await placeIn(
      jail,
      "uuid-1",
      (await broker.api("POST", `/v1/instances/${id}/token`)).body.token,
    );
    expect(await jail.boot()).toMatchObject({ instanceId: id, errors: [] });
    expect(await jail.read("/var/tmp/ran")).toBe("platform\ntenant\nhook\n");
    expect(await statusIn(jail)).toMatchObject({ problem: null });
  });

  test("a missing UUID, a slip in the token or a damaged state file erases nothing", async () => {
    const { id, token, jail } = await createVm("slip.example.com");
    await jail.boot();
    await jail.write(HOST_KEY, "key");
    await placeIn(jail, "", id);
    expect(await jail.boot()).toMatchObject({ instanceId: id, errors: [] });
    await placeIn(jail, "uuid-1", token);
    await jail.write("/var/lib/bootseal/owner.json", "");
    expect(await jail.boot()).toMatchObject({ instanceId: id, networkConfig: NETWORK, errors: [] });
    expect([await jail.read(HOST_KEY), await jail.read("/var/tmp/ran")]).toEqual([
      "key",
      "platform\ntenant\n",
    ]);
  });

  test("a token that was replaced while the broker was down does not serve a clone", async () => {
    const { id, jail } = await createVm("replaced", ["--reboot-deadline", "0"]);
    await jail.boot();
    const { token } = (await broker.api("POST", `/v1/instances/${id}/token`)).body;
    await placeIn(jail, "uuid-1", token);
    await jail.boot();
    await placeIn(jail, "uuid-2", token);
    expect((await jail.boot()).datasource).toBeNull();
  });

  test("with --reboot-deadline 0, a reboot never asks", async () => {
    const { id, jail } = await createVm("once", ["--reboot-deadline", "0"]);
    await jail.boot(STAYS_UP);
    const asked = proxy.requests.length;
    expect(await jail.boot(STAYS_UP)).toMatchObject({ instanceId: id, errors: [], warnings: [] });
    expect(proxy.requests).toHaveLength(asked);
  });

  test.each([
    ["another UUID and the old token", "uuid-2", true],
    ["the old UUID and another instance's token", "uuid-1", false],
  ])("a clone with %s loses the old instance", async (_, uuid, hasOldToken) => {
    const { id, token, jail } = await createVm(`clone-${uuid}`);
    await jail.boot();
    await jail.write(HOST_KEY, "key");
    const next = await broker.register(`next-${id}`, { delivery: "token" });

    await placeIn(jail, uuid, hasOldToken ? token : next.token);
    proxy.behave = hasOldToken ? honest : down;
    expect((await jail.boot()).datasource).toBeNull();
    expect(await jail.exists(HOST_KEY)).toBe(false);
    expect(await jail.exists("/var/lib/bootseal/reply.json")).toBe(false);
    expect(await jail.exists("/var/lib/bootseal/reporter.json")).toBe(false);
    expect((await jail.run(["grep", "-rl", `secret-of-${id}`, "/var/lib"])).stdout).toBe("");

    await placeIn(jail, uuid, next.token);
    proxy.behave = honest;
    expect(await jail.boot()).toMatchObject({
      instanceId: `next-${id}`,
      networkConfig: null,
      errors: [],
    });
  });
});
