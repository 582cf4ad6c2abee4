import { readFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { script } from "../support/files.ts";
import { smbiosTable } from "../support/guest-image.ts";
import { createCertificate, down, honest, silent } from "../support/guest-proxy.ts";
import { layer } from "../support/layer.ts";
import { createJail, RELEASES, withAccounts } from "./support/cloud-init.ts";
import { createGuest, giveSeedUrl, STAYS_UP, statusOf, takeDisk } from "./support/reporting.ts";
import { createVerifyingJail } from "./support/verifying-jail.ts";

const FAILING = layer("10", "", "runcmd: [exit 1]");
const FAILED = { state: "failed", failures: [{ side: "platform", step: "runcmd" }] };
const SMBIOS = "/sys/firmware/dmi/tables/DMI";
const AGENT = "/usr/bin/bootseal-guest";
const HOST_KEY = "/etc/ssh/ssh_host_ed25519_key.pub";

const broker = await brokerForFile(FAILING);
const proxy = await proxyForFile(broker);

const answer =
  (status, headers = {}) =>
  ({ response }) =>
    void response.writeHead(status, headers).end();

/** The proxy handles the first reports with these behaviours, one each, and passes on all else. */
function disturbing(...disturbances) {
  return (request) =>
    ((request.path.endsWith("report") && disturbances.shift()) || honest)(request);
}

describe.each(RELEASES)("a report from Debian %s", (release) => {
  test("has the host keys, and is sent once", async () => {
    await using guest = await createGuest(broker, {
      release,
      catalog: layer("10", "", "runcmd: ['true']"),
      cloudCfg: withAccounts(),
      files: { "/etc/ssh/sshd_config": "" },
      userData: "#!/bin/sh\necho not a key >/etc/ssh/ssh_host_other_key.pub\n",
    });
    const { errors, log } = await guest.jail.boot(STAYS_UP);
    expect(errors).toEqual([]);
    expect(log).not.toContain("`log` parameter");
    const [type, key] = (await guest.jail.read(HOST_KEY)).split(" ");
    expect(await guest.status()).toMatchObject({ state: "ready", hostKeys: [`${type} ${key}`] });
    await guest.jail.boot(STAYS_UP);
    expect(guest.reports()).toHaveLength(1);
  });

  test("is tried again until the broker has it, and follows a redirect", async () => {
    await using guest = await createGuest(broker, { release, catalog: FAILING });
    const moved = answer(301, { location: "../moved/report" });
    guest.proxy.behave = disturbing(down, answer(200), moved, (request) =>
      honest({ ...request, path: `${new URL(guest.seedUrl).pathname}report` }),
    );
    await guest.jail.boot(STAYS_UP);
    expect(await guest.status()).toMatchObject(FAILED);
    expect(guest.reports().at(-1).path).toBe("/seed/moved/report");
  });

  test("outlasts a proxy that redirects or answers 404 while the broker is down", async () => {
    await using guest = await createGuest(broker, { release });
    guest.proxy.behave = disturbing(answer(302, { location: "/outage/report" }), answer(404));
    await guest.jail.boot(STAYS_UP);
    expect(await guest.status()).toMatchObject({ state: "ready" });
  });

  test.each([404, 409])("is not tried again after the broker's %i", async (status) => {
    await using guest = await createGuest(broker, { release });
    const refusal = answer(status, { "content-type": "application/problem+json" });
    guest.proxy.behave = disturbing(answer(503), refusal);
    await guest.jail.boot(STAYS_UP);
    await guest.jail.boot(STAYS_UP);
    expect(guest.reports()).toHaveLength(2);
  });

  test("keeps no boot waiting, and a later boot sends it as it was", async () => {
    const userData = cloudConfig("bootcmd: ['mkdir /first-boot']");
    await using guest = await createGuest(broker, { release, catalog: FAILING, userData });
    guest.proxy.behave = (request) => (request.body ? silent() : honest(request));
    await guest.jail.boot({ uptimeSeconds: 1 });
    expect(await guest.status()).toMatchObject({ state: "pending" });
    guest.proxy.behave = honest;
    expect((await guest.jail.boot(STAYS_UP)).errors.join()).toContain("'bootcmd'");
    expect(await guest.status()).toMatchObject(FAILED);
  });

  test("gets a moment before the tenant's power_state, though the first attempt fails", async () => {
    await using guest = await createGuest(broker, {
      release,
      userData: cloudConfig("power_state: { mode: poweroff, condition: false }"),
    });
    guest.proxy.behave = disturbing(down);
    await guest.jail.boot({ uptimeSeconds: 0 });
    expect(await guest.status()).toMatchObject({ state: "ready" });
  });

  test("trusts the authorities that the seed was fetched with", async () => {
    const certificate = await createCertificate("127.0.0.1");
    const bundle = "/etc/ssl/certs/ca-certificates.crt";
    await using guest = await createGuest(broker, {
      release,
      certificate,
      files: { [bundle]: await readFile(certificate.ca) },
      userData: `#!/bin/sh\nrm ${bundle}\n`,
    });
    await guest.jail.boot(STAYS_UP);
    expect(await guest.status()).toMatchObject({ state: "ready" });
  });

  test("goes through the proxy that only the fetching stage was given", async () => {
    await using guest = await createGuest(broker, { release, catalog: FAILING });
    // A proxy is sent whole URLs, so nothing needs to listen at the seed's own port.
    await giveSeedUrl(guest.jail, guest.seedUrl.replace(guest.proxy.url, "http://127.0.0.1:9"));
    guest.proxy.behave = (request) => honest({ ...request, path: new URL(request.path).pathname });
    await guest.jail.write(
      "/var/usrlocal/bin/cloud-init",
      script(`[ "$*" != init ] || export http_proxy=${guest.proxy.url}
exec /usr/bin/cloud-init "$@"`).content,
      0o755,
    );
    await guest.jail.boot(STAYS_UP);
    expect(await guest.status()).toMatchObject(FAILED);
  });

  test("from a clone is the clone's own, though the original's is still to be sent", async () => {
    await using original = await createGuest(broker, { release, catalog: FAILING, systemd: true });
    original.proxy.behave = (request) => (request.body ? down : honest)(request);
    await original.jail.boot();
    await using clone = await createGuest(broker, { release, systemd: true });
    await takeDisk(clone.jail, original.jail);
    await giveSeedUrl(clone.jail, clone.seedUrl);
    original.proxy.behave = honest;
    await clone.jail.boot(STAYS_UP);
    expect(await clone.status()).toMatchObject({ state: "ready", seed: "closed" });
    expect(await original.status()).toMatchObject({ state: "pending" });
  });

  test("is sent again under a new token, with the same failures", async () => {
    await using guest = await createGuest(broker, { release, catalog: FAILING, systemd: true });
    await guest.jail.boot(STAYS_UP);
    const { body } = await broker.api("POST", `/v1/instances/${guest.id}/token`);
    expect(await guest.status()).toMatchObject({ seed: "open" });
    await giveSeedUrl(guest.jail, body.seedUrl);
    expect((await guest.jail.boot(STAYS_UP)).errors).toEqual([]);
    expect(await guest.status()).toMatchObject({ ...FAILED, seed: "closed" });
  });

  test("is not made up for a first boot that nothing watched", async () => {
    await using guest = await createGuest(broker, { release });
    guest.proxy.behave = (request) =>
      request.path.endsWith("vendor-data") ? cloudConfig("{}") : honest(request);
    await guest.jail.boot();
    guest.proxy.behave = honest;
    const { errors, warnings } = await guest.jail.boot(STAYS_UP);
    expect([errors, warnings, guest.reports()]).toEqual([[], [], []]);
  });

  test.each(["seed-url", "token"])("is not even begun from a %s seed disk", async (delivery) => {
    const { id } = await broker.register(crypto.randomUUID(), { delivery });
    const { body } = await broker.api("GET", `/v1/instances/${id}/seed`);
    const files = Object.fromEntries(
      ["meta-data", "user-data", "vendor-data"].map((name) => [
        `/var/lib/cloud/seed/nocloud/${name}`,
        body[name] ?? "",
      ]),
    );
    const { log, output } = await (await createJail({ release, files, systemd: true })).boot();
    expect(log).toContain("config-bootseal_runcmd");
    expect(log + output).not.toMatch(/config-bootseal_report|cannot report/);
  });

  describe("in a verifying guest", () => {
    async function createVm() {
      const { id, token } = await broker.register(crypto.randomUUID(), { delivery: "token" });
      const files = { [SMBIOS]: smbiosTable(`bootseal.token=${token}`) };
      const mode = ["--mode", "datasource", "--token-smbios", "oem"];
      return { id, jail: await createVerifyingJail({ release, files }, proxy, mode) };
    }

    test("goes through the agent, again after a failure, and once for each token", async () => {
      const { id, jail } = await createVm();
      const reports = () => proxy.requests.filter(({ path }) => path === "/instance-report");
      proxy.behave = disturbing(down);
      await jail.boot(STAYS_UP);
      expect(await statusOf(broker, id)).toMatchObject(FAILED);
      await jail.boot(STAYS_UP);
      expect(reports()).toHaveLength(2);

      const { token } = (await broker.api("POST", `/v1/instances/${id}/token`)).body;
      await jail.write(SMBIOS, smbiosTable(`bootseal.token=${token}`));
      await jail.boot(STAYS_UP);
      expect(reports()).toHaveLength(3);
      expect(JSON.parse(reports()[2].body).report).toMatchObject(FAILED);
    });

    test("is not begun with an agent that keeps no report token, as in 0.1.0", async () => {
      const { jail } = await createVm();
      await jail.run(["cp", AGENT, "/agent"]);
      const old = script('/agent "$@" && rm -f /var/lib/bootseal/reporter.json');
      await jail.write(AGENT, old.content, old.mode);
      const { log, output } = await jail.boot(STAYS_UP);
      expect(log).toContain("config-bootseal_runcmd");
      expect(log + output).not.toMatch(/config-bootseal_report|cannot report/);
    });
  });
});
