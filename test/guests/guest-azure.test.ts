import { describe, expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { down, honest, withRogueScript } from "../support/guest-proxy.ts";
import { RELEASES } from "./support/cloud-init.ts";
import { createVerifyingJail } from "./support/verifying-jail.ts";
import { startWireServer } from "./support/wire-server.ts";

const AZURE = "7783-7084-3265-9085-8269-3286-77";
const UUID = "/sys/class/dmi/id/product_uuid";
const WAAGENT = { "/etc/waagent.conf": "# Lib.Dir=/old\nProvisioning.Agent=auto\n" };
const [DISABLED, PROVISIONED] = ["/var/lib/waagent/disable_agent", "/var/lib/waagent/provisioned"];

// Runs the code of cloud-init's own Azure datasource, to send the reports that ours must match.
const STOCK_REPORTS = `
import inspect, sys
import cloudinit.sources.DataSourceAzure  # The helper is in an import cycle that only this order resolves.
from cloudinit.sources.helpers.azure import WALinuxAgentShim
shim = WALinuxAgentShim(sys.argv[1])
shim.register_with_azure_and_report_failure(sys.argv[2])
ready = shim.register_with_azure_and_fetch_data
ready(**{"distro": None} if "distro" in inspect.getsource(WALinuxAgentShim) else {})
`;

const broker = await brokerForFile(marked("base"));
const proxy = await proxyForFile(broker);

const statesOf = (wire) =>
  wire.reports.map((report) => /Health\/State=(\w+)/.exec(report.join())[1]);

describe.each(RELEASES)("as the datasource of %s's cloud-init", (release) => {
  async function createVm(wire, assetTag, more = {}) {
    const id = `vm-${crypto.randomUUID()}`;
    const { token } = await broker.register(id, { delivery: "token" });
    const files = {
      "/token": token,
      [UUID]: "uuid-1\n",
      "/sys/class/dmi/id/chassis_asset_tag": `${assetTag}\n`,
      ...more,
    };
    const args = `--mode datasource --token-file /token --azure-wire-server ${wire.url}`;
    return { id, jail: await createVerifyingJail({ release, files }, proxy, args.split(" ")) };
  }

  test("a VM on Azure reports a refusal, and then ready, as cloud-init's own datasource would", async () => {
    await using wire = await startWireServer();
    const { id, jail } = await createVm(wire, AZURE);
    proxy.behave = withRogueScript;
    expect((await jail.boot()).datasource).toBeNull();
    proxy.behave = honest;
    expect(await jail.boot()).toMatchObject({
      instanceId: id,
      publicKeys: [],
      errors: [],
      warnings: [],
    });
    expect(statesOf(wire)).toEqual(["NotReady", "Ready"]);
    expect(await jail.exists("/var/lib/waagent")).toBe(false);

    const ours = { requests: wire.requests.splice(0), reports: wire.reports.splice(0) };
    const reason = "bootseal-guest: the reply's signature does not match its content";
    const stock = await jail.run(["python3", "-c", STOCK_REPORTS, new URL(wire.url).host, reason]);
    expect(stock.code, stock.stderr).toBe(0);
    expect(ours).toEqual({ requests: wire.requests, reports: wire.reports });
  });

  test("each VM reports once: not at a reboot, but again as a clone", async () => {
    await using wire = await startWireServer();
    const { id, jail } = await createVm(wire, AZURE);
    wire.troubles = [503, undefined, 410];
    expect(await jail.boot()).toMatchObject({ errors: [], warnings: [] });
    proxy.behave = down;
    await jail.boot();
    expect(statesOf(wire)).toEqual(["Ready"]);

    proxy.behave = honest;
    await jail.write(UUID, "uuid-2\n");
    await jail.write("/token", (await broker.register(`next-${id}`, { delivery: "token" })).token);
    await jail.boot();
    expect(statesOf(wire)).toEqual(["Ready", "Ready"]);
  });

  test("a broken wire server costs the boot nothing, and the next one reports", async () => {
    await using wire = await startWireServer();
    const { id, jail } = await createVm(wire, AZURE);
    wire.troubles = ["<GoalState/>", "#cloud-config\nruncmd: [touch /var/tmp/rogue]"];
    const boot = await jail.boot();
    expect(boot).toMatchObject({ instanceId: id, errors: [] });
    expect(boot.warnings.join()).toContain("cannot report to Azure");
    expect(await jail.exists("/var/tmp/rogue")).toBe(false);
    await jail.boot();
    expect(statesOf(wire)).toEqual(["Ready"]);
  });

  test("WALinuxAgent is marked as done and turned off before the network is up, until the owner says otherwise", async () => {
    await using wire = await startWireServer();
    const { jail } = await createVm(wire, AZURE, WAAGENT);
    await jail.run(["cloud-init", "init", "--local"]);
    expect([await jail.read(PROVISIONED), await jail.exists(DISABLED)]).toEqual(["uuid-1", true]);
    await jail.run(["rm", DISABLED]);
    await jail.boot();
    expect(await jail.exists(DISABLED)).toBe(false);
  });

  test("a VM elsewhere never calls Azure, and WALinuxAgent is off there too", async () => {
    await using wire = await startWireServer();
    const { id, jail } = await createVm(wire, "0000-0001-2345-6789-0123-4567-89", {
      "/etc/waagent.conf": "Lib.Dir=/var/lib/moved\r\n",
    });
    proxy.behave = withRogueScript;
    await jail.boot();
    proxy.behave = honest;
    expect(await jail.boot()).toMatchObject({ instanceId: id, errors: [], warnings: [] });
    expect(wire.requests).toEqual([]);
    expect((await jail.run(["ls", "/var/lib/moved"])).stdout).toBe("disable_agent\n");
  });
});
