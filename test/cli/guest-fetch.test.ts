import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { readSecrets } from "../../infra/cli/keys/key-folder.ts";
import { PAUSE_AFTER_SUCCESS_MS } from "../../shared/attestation/jwt/keys.ts";
import { createIssuer, IMAGE, SHAPES } from "../support/attestation.ts";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { AS_WEB, setUpFetching, USER_DATA } from "../support/guest-fetch.ts";
import { createCertificate, down, honest, startProxy } from "../support/guest-proxy.ts";
import { makeKeys } from "../support/keys.ts";
import { AGENTS, bootseal } from "../support/process.ts";

const issuer = await createIssuer("trustee");
const { broker, proxy, revision, web, createGuest, expectFailure } = await setUpFetching({
  BOOTSEAL_ATTESTATION: JSON.stringify([{ ...issuer.entry, name: "trustee", jwks: issuer.jwks }]),
});

describe("a good reply", () => {
  test("for an image is the broker's vendor-data, asked for with a fresh nonce", async () => {
    const guest = await createGuest();
    const { code, stdout } = await guest.fetch(["--label", "region=eu", "--json"], `${proxy.url}/`);
    expect([code, JSON.parse(stdout)]).toMatchObject([
      0,
      { revision, layers: ["10-mark", "20-eu"] },
    ]);
    expect(await readdir(guest.out)).toEqual(["vendor-data"]);
    expect(await guest.read("vendor-data")).toBe(
      await broker.text("/vendor-data?os=debian&release=12&label.region=eu"),
    );

    await guest.fetch(["--label", "region=eu"]);
    const [first, second] = proxy.requests;
    expect(first.path).not.toBe(second.path);
    expect(first.headers["user-agent"]).toMatch(/^bootseal-guest\/\d/);
  });

  test("for an instance is its whole seed, byte for byte, and for its owner alone", async () => {
    const guest = await createGuest();
    expect((await guest.fetch(AS_WEB)).code).toBe(0);
    const names = await readdir(guest.out);
    expect(names).toEqual(["meta-data", "network-config", "user-data", "vendor-data"]);
    expect(await readFile(join(guest.out, "user-data"))).toEqual(USER_DATA);
    for (const name of ["", ...names])
      expect((await stat(join(guest.out, name))).mode & 0o077).toBe(0);
    expect(broker.output()).not.toContain(web.token);
  });

  test("for an attested instance waits until it is registered", async () => {
    const id = SHAPES.trustee.newId();
    const attestation = { issuer: "trustee", measurement: SHAPES.trustee.pin(IMAGE) };
    await using service = await startProxy(broker);
    service.behave = async ({ path }) => {
      if (service.requests.length === 2)
        await broker.register(id, { delivery: "attested", attestation, userData: btoa("mine") });
      return issuer.sign(id, path.slice(1));
    };
    const guest = await createGuest();
    const content = `#!${process.execPath}\nfetch("${service.url}/" + process.argv[2]).then((it) => it.text()).then(console.log)`;
    await writeFiles(guest.folder, { attest: { content, mode: 0o755 } });
    expect((await guest.fetch(["--attestation-command", "./attest"])).code).toBe(0);
    expect(await guest.read("user-data")).toBe("mine");
    expect(service.requests).toHaveLength(2);
  });

  test("comes over HTTPS only from a certificate that is trusted", async () => {
    const certificate = await createCertificate("127.0.0.1");
    await using secure = await startProxy(broker, certificate);
    const guest = await createGuest();
    await expectFailure(guest, [...AS_WEB, "--deadline", "2"], 3, "self-signed", secure.url);
    expect(secure.requests).toEqual([]);
    expect((await guest.fetch([...AS_WEB, "--ca", certificate.ca], secure.url)).code).toBe(0);
  });

  test("is waited for through a dropped connection, a 503 and a cut body", async () => {
    const troubles = [
      down,
      ({ response }) => void response.writeHead(503).end(),
      async (it) => (await honest(it)).slice(0, 20),
    ];
    proxy.behave = (request) => (troubles.shift() ?? honest)(request);
    expect((await (await createGuest()).fetch()).code).toBe(0);
    expect(proxy.requests).toHaveLength(4);
  });
});

test("a key is rotated and revoked with no change to the guest and no failed fetch", async () => {
  const keys = await makeKeys();
  const guest = await createGuest(keys);
  async function deploy(change?) {
    if (change) expect((await bootseal(["keys", change, "--dir", keys.folder])).code).toBe(0);
    const replica = await startBroker({
      keys: { ...keys, secrets: await readSecrets(keys.paths) },
    });
    onTestFinished(() => replica.stop());
    await replica.publish(marked("base"));
    return replica;
  }
  // While a change rolls out, a replica that is behind answers first.
  async function fetchFrom(...replicas) {
    proxy.behave = (request) => {
      proxy.broker = replicas.shift() ?? proxy.broker;
      return honest(request);
    };
    const { code, stdout } = await guest.fetch(["--json"]);
    expect([code, replicas]).toEqual([0, []]);
    return JSON.parse(stdout);
  }

  const original = await deploy();
  const before = await fetchFrom(original);
  const rotated = await deploy("rotate");
  const { kid } = await fetchFrom(rotated);
  expect(kid).not.toBe(before.kid);
  await fetchFrom(original, rotated);
  const revoked = await deploy("revoke");
  await fetchFrom(revoked);
  expect(await fetchFrom(rotated, revoked)).toMatchObject({
    kid,
    keysetVersion: before.keysetVersion + 2,
  });

  const stolen = await guest.fetch(["--deadline", "2"], original.url);
  expect(stolen).toMatchObject({ code: 1, stderr: expect.stringContaining("keyset-outdated") });
});

test("the default deadline outlasts the broker's wait for an issuer's new key, with time to spare", async () => {
  const { stdout } = await (await createGuest()).fetch(["--help"]);
  const [, seconds] = /--deadline .*default: (\d+)/.exec(stdout);
  expect(seconds * 1000).toBeGreaterThanOrEqual(2 * PAUSE_AFTER_SUCCESS_MS);
});

test("the agent's bundle is under 200 KB", async () => {
  expect((await stat(AGENTS.node[1])).size).toBeLessThan(200_000);
});
