import { describe, expect, test } from "vitest";
import { cloudConfig, marked } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { moveAgentAside } from "../support/guest-image.ts";
import { down, honest } from "../support/guest-proxy.ts";
import { RELEASES } from "./support/cloud-init.ts";
import { createVerifyingJail, statusIn } from "./support/verifying-jail.ts";

const STATE = "/var/lib/bootseal";
const REPLY = `${STATE}/reply.json`;
const OWNER = `${STATE}/owner.json`;
const MISSPELL_SUB = `sed -i 's/"sub": "v/"sub": "w/' ${REPLY}`;
// The first release wrote no instance in this file.
const AS_FIRST_RELEASE = `sed -i 's/"instance":/"unknown":/' ${OWNER}`;
const LAUNCHER = "/usr/bin/bootseal-guest";
const UUID = "/sys/class/dmi/id/product_uuid";
const HOST_KEY = "/etc/ssh/ssh_host_ed25519_key";
const INTERFACES = "/etc/network/interfaces.d/50-cloud-init";
const NETWORK = { version: 2, ethernets: { eth0: { addresses: ["10.1.2.3/24"] } } };

// Here cloud-init writes its network settings, and has a network card to fall back to DHCP on.
const cloudCfg = {
  network: {},
  disable_network_activation: true,
  system_info: { distro: "debian", network: { renderers: ["eni"] } },
};
const NETWORKING = {
  "/etc/network/interfaces": "",
  ...Object.fromEntries(
    ["ifup", "ifdown", "ifquery"].map((it) => [
      `/usr/sbin/${it}`,
      { content: "#!/bin/sh\n", mode: 0o755 },
    ]),
  ),
  ...Object.fromEntries(
    Object.entries({
      address: "52:54:00:00:00:01",
      carrier: "1",
      type: "1",
      addr_assign_type: "0",
      name_assign_type: "4",
    }).map(([name, value]) => [`/sys/class/net/eth0/${name}`, `${value}\n`]),
  ),
};

const broker = await brokerForFile(marked("base"));
const proxy = await proxyForFile(broker);

describe.each(RELEASES)("under %s's cloud-init", (release) => {
  async function provisionedVm() {
    const id = `vm-${crypto.randomUUID()}`;
    const { token } = await broker.register(id, {
      delivery: "token",
      networkConfig: JSON.stringify(NETWORK),
      userData: btoa(cloudConfig(`# secret-of-${id}\nruncmd: [echo tenant >>/var/tmp/ran]`)),
    });
    const files = { ...NETWORKING, "/token": token, [UUID]: "uuid-1\n" };
    const args = ["--mode", "datasource", "--token-file", "/token"];
    const jail = await createVerifyingJail({ release, cloudCfg, files }, proxy, args);
    await jail.boot();
    await jail.write(HOST_KEY, "key");
    async function expectUntouched(why) {
      expect(await jail.read(INTERFACES), why).toContain("10.1.2.3");
      expect([await jail.read(HOST_KEY), await jail.read("/var/tmp/ran")], why).toEqual([
        "key",
        "tenant\n",
      ]);
    }
    return { id, jail, expectUntouched };
  }

  test("damaged state is replaced, and costs a VM neither its address nor its identity", async () => {
    const { id, jail, expectUntouched } = await provisionedVm();
    for (const damage of [
      `truncate --size=100 ${REPLY}`,
      `echo '{"claims": {"sub": "other"}}' >${REPLY}`,
      MISSPELL_SUB,
      `${MISSPELL_SUB}; ${AS_FIRST_RELEASE}`,
      `sed -i s/uuid-1/uuid-7/ ${OWNER}`,
      `echo '{"uuid": 5}' >${OWNER}`,
      `find ${STATE} -type f -exec sh -c 'echo [] >"$0"' {} ';'`,
      `rm -r ${STATE}`,
    ]) {
      await jail.run(["sh", "-c", damage]);
      expect(await jail.boot(), damage).toMatchObject({
        instanceId: id,
        networkConfig: NETWORK,
        errors: [],
      });
      await expectUntouched(damage);
      expect(await statusIn(jail), damage).toMatchObject({ instance: id, problem: null });
    }
  });

  test("with a damaged reply and no broker, a VM stays as it is until the broker is back", async () => {
    const { id, jail, expectUntouched } = await provisionedVm();
    await jail.write(REPLY, "");
    proxy.behave = down;
    for (const boot of ["first", "second"]) {
      expect((await jail.boot()).warnings.join()).toContain("the kept reply is damaged");
      await expectUntouched(boot);
    }
    proxy.behave = honest;
    expect(await jail.boot()).toMatchObject({ instanceId: id, errors: [] });
    await expectUntouched("mended");
  });

  test("an agent that is killed before the network is up does not cost a VM its address", async () => {
    const { id, jail, expectUntouched } = await provisionedVm();
    const real = await moveAgentAside(jail.root);
    await jail.write(
      LAUNCHER,
      `#!/bin/sh\n[ "$2" != local ] || kill -KILL $$\nexec ${real} "$@"\n`,
      0o755,
    );
    expect(await jail.boot()).toMatchObject({ instanceId: id, errors: [] });
    await expectUntouched("killed");
  });

  test("a clone of a disk with an emptied owner.json cannot boot as the original", async () => {
    const { jail } = await provisionedVm();
    await jail.write(OWNER, "");
    await jail.write(UUID, "uuid-2\n");
    for (const boot of ["first", "second"]) {
      const { datasource, warnings } = await jail.boot();
      expect(datasource, boot).toBeNull();
      expect(warnings.join(), boot).toContain("give this VM its own");
    }
    expect(await jail.exists(HOST_KEY)).toBe(false);
  });

  test.each([
    ["a damaged reply", "true"],
    ["a damaged reply and the first release's owner.json", AS_FIRST_RELEASE],
  ])("a clone of a disk with %s still loses the old instance", async (_, change) => {
    const { id, jail } = await provisionedVm();
    await jail.run(["sh", "-c", `truncate --size=-9 ${REPLY}; ${change}`]);
    await jail.write(UUID, "uuid-2\n");
    await jail.write("/token", (await broker.register(`next-${id}`, { delivery: "token" })).token);
    expect(await jail.boot()).toMatchObject({ instanceId: `next-${id}`, errors: [] });
    expect(await jail.exists(HOST_KEY)).toBe(false);
    expect((await jail.run(["grep", "-rl", `secret-of-${id}`, "/var/lib"])).stdout).toBe("");
    expect(await jail.read(INTERFACES)).toContain("dhcp");
  });

  test("a clone that has lost all state never applies its data under the old instance's id", async () => {
    const { id, jail, expectUntouched } = await provisionedVm();
    await jail.run(["rm", "-r", STATE]);
    const userData = btoa(cloudConfig("bootcmd: [echo next >>/var/tmp/ran]"));
    await jail.write(
      "/token",
      (await broker.register(`next-${id}`, { delivery: "token", userData })).token,
    );
    expect((await jail.boot()).warnings.join()).toContain("has become another instance");
    await expectUntouched("refused");
    expect(await jail.boot()).toMatchObject({ instanceId: `next-${id}`, errors: [] });
    expect(await jail.read("/var/tmp/ran")).toBe("tenant\nnext\n");
  });

  test("beside a datasource, a damaged reply is fetched again and a damaged status is rewritten", async () => {
    const files = {
      "/var/lib/cloud/seed/nocloud/meta-data": "instance-id: vm\n",
      "/var/lib/cloud/seed/nocloud/user-data": "",
    };
    const jail = await createVerifyingJail({ release, files }, proxy, ["--mode", "beside"]);
    await jail.boot();
    for (const name of ["reply.json", "status.json"]) {
      await jail.write(`${STATE}/${name}`, '{"cloudInstance": "vm", "receipt": {}}');
      expect(await jail.boot()).toMatchObject({ instanceId: "vm", errors: [] });
      expect(await statusIn(jail)).toMatchObject({ layers: ["10-mark"] });
    }
  });
});
