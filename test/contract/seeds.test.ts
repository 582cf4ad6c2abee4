import { createHash, randomBytes } from "node:crypto";
import { load } from "js-yaml";
import { beforeAll, expect, test } from "vitest";
import { createRecipient } from "../../shared/signing/encrypt.ts";
import { verifyInstanceData } from "../../shared/signing/verify.ts";
import { childrenOf, cloudConfig, ignition, marked, unit } from "../support/catalog.ts";
import { logLinesOf } from "../support/log-lines.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

const PARTS = ["meta-data", "user-data", "vendor-data", "network-config", "ignition"];
const NONCE = "0123456789abcdef";

onEveryHost({}, (broker) => {
  const post = (credential, key) =>
    broker.request("/instance-data", {
      method: "POST",
      body: JSON.stringify({ delivery: "token", credential, nonce: NONCE, key }),
    });

  beforeAll(() =>
    broker.publish({
      ...marked("public"),
      "20-debian/layer.yaml": "private: true\nmatch: { os: debian }",
      "20-debian/a.yaml": cloudConfig("password: for-debian"),
      "20-rhel/layer.yaml": "private: true\nmatch: { os: rhel }",
      "20-rhel/a.yaml": cloudConfig("password: for-rhel"),
    }),
  );

  test("a seed has the record's data, its private layers and its own files, and no cache may keep it", async () => {
    const [sshKeys, networkConfig] = [[ed25519Key("a: b #c")], "version: 2\nethernets: {}\n"];
    const platform = { "own.yaml": cloudConfig("final_message: own") };
    const fields = {
      hostname: "no",
      metaData: { zone: "22.10" },
      sshKeys,
      networkConfig,
      platform,
      userData: btoa("tenant-bytes"),
    };
    const { seedUrl } = await broker.register("0123", fields);
    const responses = await Promise.all(
      PARTS.map((part) => broker.request(`${seedUrl}${part}?os=rhel`)),
    );
    for (const { headers } of responses) expect(headers.get("cache-control")).toContain("no-store");
    const [metaData, userData, vendorData, network] = await Promise.all(
      responses.map((it) => it.text()),
    );
    expect(load(metaData)).toEqual({
      "instance-id": "0123",
      "local-hostname": "no",
      "public-keys": sshKeys,
      zone: "22.10",
    });
    expect([userData, network]).toEqual(["tenant-bytes", networkConfig]);
    expect(vendorData).toMatch(/final_message: own.*for-debian/);
    expect(vendorData).not.toMatch(/for-rhel|tenant-bytes/);
  });

  test("an absent part is an empty 200", async () => {
    const { seedUrl } = await broker.register("bare");
    for (const part of ["user-data", "network-config"]) {
      const response = await broker.request(seedUrl + part);
      expect([response.status, await response.text()]).toEqual([200, ""]);
    }
  });

  test("a part is served after a second slash too, as tiny-cloud asks for it, and the token is not logged", async () => {
    const { token, seedUrl } = await broker.register("alpine", { userData: btoa("tenant-bytes") });
    for (const part of PARTS) {
      const response = await broker.request(`${seedUrl}/${part}`);
      expect([response.status, await response.text()]).toEqual([
        200,
        await broker.text(seedUrl + part),
      ]);
    }
    await expectProblem(
      await broker.request(`/seed/${token}x//meta-data`),
      404,
      "unknown-instance",
    );
    const { requestId } = await expectProblem(
      await broker.request(`${seedUrl}/other`),
      404,
      "unknown-route",
    );
    await expect.poll(broker.output).toContain(requestId);
    expect(
      broker.output().match(/"route":"\/seed\/\{token\}\/meta-data".*"instance":"alpine"/g),
    ).toHaveLength(2);
    expect(broker.output()).not.toContain(token.split(".")[1]);
  });

  test("user-data comes back byte for byte at its limit, and one byte more is refused", async () => {
    const bytes = randomBytes(1024 * 1024);
    const { seedUrl } = await broker.register("large", { userData: bytes.toString("base64") });
    expect(bytes.equals(await (await broker.request(`${seedUrl}user-data`)).bytes())).toBe(true);
    const userData = randomBytes(bytes.length + 1).toString("base64");
    await expect(broker.register("larger", { userData })).rejects.toThrow(/400.*at most 1 MiB/);
  });

  test("the Ignition seed ends with the tenant's config, unchanged and pinned by its hash", async () => {
    const tenant = `${ignition(unit("tenant.service"))}\r\n`;
    const { seedUrl } = await broker.register("core", { hostname: "core", userData: btoa(tenant) });
    const wrapper = await broker.text(`${seedUrl}ignition`);
    expect(childrenOf(wrapper).map(String)).toEqual([
      expect.stringContaining("bootseal-report.service"),
      expect.stringContaining("/etc/bootseal-report/platform"),
      marked("public")["10-mark/mark.ign"],
      expect.stringContaining("/etc/hostname"),
      tenant,
    ]);
    expect(JSON.parse(wrapper).ignition.config.merge.at(-1).verification.hash).toBe(
      `sha512-${createHash("sha512").update(tenant).digest("hex")}`,
    );
  });

  test("/instance-data gives the whole seed, signed and then encrypted", async () => {
    const { token, seedUrl } = await broker.register("sealed", {
      delivery: "token",
      userData: btoa("tenant-bytes"),
    });
    expect(seedUrl).toBeUndefined();
    const { key, decrypt } = await createRecipient();
    const response = await post(token, key);
    expect(response.headers.get("cache-control")).toContain("no-store");
    const request = { trust: broker.keys.trust, credential: token, recipient: key, nonce: NONCE };
    const { claims } = await verifyInstanceData(await decrypt(await response.text()), request);
    expect(claims).toMatchObject({
      sub: "sealed",
      layers: ["10-mark", "20-debian"],
      "user-data": btoa("tenant-bytes"),
    });
    await expectProblem(await post(token, { ...key, x: key.y }), 400, "invalid-request", "P-256");
  });

  test("a token opens nothing of another instance, of another delivery, or of the API", async () => {
    const [mine, , byToken] = await Promise.all([
      broker.register("mine"),
      broker.register("yours"),
      broker.register("posted", { delivery: "token" }),
    ]);
    const secret = mine.token.split(".")[1];
    const details = new Set();
    for (const token of [
      `yours.${secret}`,
      `nobody.${secret}`,
      "mine.",
      secret,
      byToken.token,
      `..%2Fmine.${secret}`,
    ]) {
      for (const part of PARTS) {
        const response = await broker.request(`/seed/${token}/${part}`);
        details.add((await expectProblem(response, 404, "unknown-instance")).detail);
      }
    }
    // Every refusal reads the same, so none shows which instances exist.
    expect(details.size).toBe(1);
    await expectProblem(
      await post(mine.token, (await createRecipient()).key),
      404,
      "unknown-instance",
    );
    expect(
      (await broker.api("GET", "/v1/instances/mine", undefined, { token: mine.token })).status,
    ).toBe(401);
  });

  test("each part of a seed is logged by its route, with no token, user-data or private data", async () => {
    const { token, seedUrl, revision } = await broker.register("logged", {
      userData: btoa("tenant-bytes"),
    });
    for (const part of [...PARTS, "no-such-part"]) await broker.text(seedUrl + part);
    await broker.text("/vendor-data?os=last");
    await expect.poll(broker.output).toContain('"os":"last"');

    const lines = logLinesOf(broker).filter(({ instance }) => instance === "logged");
    expect(lines.map(({ route }) => route)).toEqual([
      "/v1/instances/{id}",
      ...PARTS.map((part) => `/seed/{token}/${part}`),
    ]);
    expect(lines[1]).toMatchObject({
      id: expect.any(String),
      revision,
      status: 200,
      outcome: "ok",
      ms: expect.any(Number),
    });
    for (const secret of [
      token.split(".")[1],
      broker.keys.tokens.admin,
      "tenant-bytes",
      btoa("tenant-bytes"),
      "for-debian",
    ]) {
      expect(broker.output()).not.toContain(secret);
    }
  });
});
