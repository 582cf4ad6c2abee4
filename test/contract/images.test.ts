import { createLocalJWKSet, decodeJwt, decodeProtectedHeader, jwtVerify } from "jose";
import { beforeAll, expect, test } from "vitest";
import {
  childrenOf,
  cloudConfig,
  folderOf,
  ignition,
  partsOf,
  settingsOf,
  unit,
} from "../support/catalog.ts";
import { layer } from "../support/layer.ts";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

const UNITS = ignition(unit("platform.service"));
const CATALOG = {
  "10-time/layer.yaml": "match: { os: [ubuntu, debian] }",
  "10-time/ntp.yaml": cloudConfig("ntp: { servers: [a.example.com] }"),
  "20-current/layer.yaml": 'match: { os: ubuntu, release: ">=22.04 <26" }',
  "20-current/disks.sh": "#!/bin/sh\necho ünïcödé 😀\n",
  "20-coreos/layer.yaml": "match: { variant: coreos }",
  "20-coreos/units.ign": UNITS,
  "30-eu/layer.yaml": "match: { os: debian, labels: { region: eu } }",
  "30-eu/ntp.yaml": cloudConfig("ntp: { servers: [eu.example.com] }"),
  "90-private/layer.yaml": "private: true",
  "90-private/secret.yaml": cloudConfig("password: hunter2"),
};
const NONCE = "0123456789abcdef_-";

onEveryHost({ settings: { BOOTSEAL_LABELS: "region=eu" } }, (broker) => {
  const claimsFor = async (query) => decodeJwt(await broker.text(`/image-data?${query}`));
  const verify = async (query, args) =>
    broker.cli(["verify", "-", "--trust", broker.keys.paths.trust, ...args], {
      input: await broker.text(`/image-data?${query}`),
    });

  beforeAll(async () => {
    await expectProblem(await broker.request("/image-data?os=ubuntu"), 503, "nothing-published");
    expect(await broker.cli(["publish", await folderOf(CATALOG)])).toMatchObject({ code: 0 });
  });

  test("bootseal verify accepts a reply, and prints what /vendor-data serves", async () => {
    const { code, stdout } = await verify("os=ubuntu&release=24.04", [
      "--os",
      "ubuntu",
      "--release",
      "24.04",
    ]);
    expect(code).toBe(0);
    expect(stdout).toBe(await broker.text("/vendor-data?os=ubuntu&release=24.04"));
    expect(partsOf(stdout).map(({ content }) => content)).toContain(CATALOG["20-current/disks.sh"]);
  });

  test("a reply carries its nonce, and verifies for no other", async () => {
    const query = `os=ubuntu&nonce=${NONCE}`;
    expect((await verify(query, ["--os", "ubuntu", "--nonce", NONCE])).code).toBe(0);
    expect(await verify(query, ["--os", "ubuntu", "--nonce", `${NONCE}x`])).toMatchObject({
      code: 1,
      stdout: "",
    });
    expect(await claimsFor("os=ubuntu")).not.toHaveProperty("nonce");
  });

  test("replies that are signed at the same time each have their own good signature", async () => {
    const keys = createLocalJWKSet(JSON.parse(await broker.text("/.well-known/jwks.json")));
    const nonces = Array.from({ length: 40 }, (_, index) => NONCE + "x".repeat(index));
    const verified = nonces.map(async (nonce) => {
      const jws = await broker.text(`/image-data?os=ubuntu&nonce=${nonce}`);
      return (await jwtVerify(jws, keys)).payload.nonce;
    });
    expect(await Promise.all(verified)).toEqual(nonces);
  });

  test("the claims hold the query as it was sent, and last an hour", async () => {
    const response = await broker.request(
      "/image-data?os=Ubuntu&release=+Noble&arch=&label.Tier=a%26b",
    );
    expect(response.headers.get("content-type")).toBe("application/jose");
    const jws = await response.text();
    expect(decodeProtectedHeader(jws)).toMatchObject({ alg: "ES256", typ: "bootseal-image+jwt" });
    const { exp, ...claims } = decodeJwt(jws);
    expect(exp - Date.now() / 1000).toBeCloseTo(3600, -2);
    expect(claims).toEqual({
      iss: broker.keys.trust.issuer,
      selector: { os: "Ubuntu", release: " Noble", arch: "", "label.Tier": "a&b" },
      revision: expect.stringMatching(/^[0-9a-f]{64}$/),
      layers: ["10-time", "20-current"],
      "vendor-data": expect.any(String),
      ignition: [],
    });
  });

  test("a default label applies until the request gives its own", async () => {
    expect((await claimsFor("os=debian")).layers).toEqual(["10-time", "30-eu"]);
    expect((await claimsFor("os=debian&label.region=us")).layers).toEqual(["10-time"]);
  });

  test("/ignition lists the layers' configs unchanged, and is never compressed", async () => {
    const response = await broker.request("/ignition?os=fedora&variant=coreos", {
      headers: { "accept-encoding": "identity" },
    });
    expect(response.headers.get("content-encoding")).toBeNull();
    expect(childrenOf(await response.text()).map(String)).toEqual([UNITS]);
    expect((await claimsFor("os=fedora&variant=coreos")).ignition).toEqual([
      { name: "20-coreos/units.ign", config: UNITS },
    ]);
  });

  test("when nothing public matches, each route gives a valid empty document", async () => {
    expect(settingsOf(await broker.text("/vendor-data?os=haiku"))).toBe("#cloud-config\n{}\n");
    expect(await broker.text("/ignition?os=haiku")).toBe('{"ignition":{"version":"3.0.0"}}');
    expect((await verify("os=haiku", ["--os", "haiku"])).code).toBe(0);
    expect((await claimsFor("os=haiku")).layers).toEqual([]);
  });

  test.each([
    ["/image-data", "invalid-selector", '"os" is required'],
    ["/vendor-data?os=", "invalid-selector", '"os" is required'],
    ["/ignition?os=a&relase=1", "invalid-selector", '"relase"'],
    ["/image-data?os=a&os=b", "invalid-selector", '"os" is repeated'],
    ["/image-data?os=a&label.x=1&label.X=2", "invalid-selector", "repeated"],
    ["/image-data?os=a&__proto__=1", "invalid-selector", "__proto__"],
    ["/image-data?os=sles;release=15", "invalid-selector", "equals sign"],
    ["/image-data?os=%ff", "invalid-selector", "UTF-8"],
    [`/image-data?os=${"a".repeat(257)}`, "invalid-selector", "256"],
    [`/vendor-data?os=a&nonce=${NONCE}`, "invalid-selector", '"nonce"'],
    ["/image-data?os=a&nonce=short", "invalid-request", "16 to 128"],
    ["/image-data?os=a&channel=stabel", "unknown-channel", '"stabel"'],
    ["/image-data?os=a&channel=../x", "unknown-channel", '"../x"'],
  ])("%s is a 400 that names the cause", async (path, code, detail) => {
    await expectProblem(await broker.request(path), 400, code, detail);
  });

  test("a path that is nearly a route gets a 404, not a redirect", async () => {
    await expectProblem(
      await broker.request("/vendor-data/?os=a", { redirect: "manual" }),
      404,
      "unknown-route",
    );
  });

  test("a reply that is too rare to be kept is the one that a popular set gets", async () => {
    const pools = Array.from({ length: 16 }, (_, pool) =>
      layer(`${pool}`, `match: { labels: { pool: p${pool} } }`, `final_message: né ${pool} 😀`),
    );
    const script = `#!/bin/sh\n${"# é\n".repeat(150_000)}`;
    const files = Object.assign({ "all/layer.yaml": "", "all/long.sh": script }, ...pools);
    await broker.publish(files, "wide");
    const query = (pool) => `os=a&channel=wide&label.pool=p${pool}`;
    const ask = (pool, init?) => broker.request(`/vendor-data?${query(pool)}`, init);
    const replyOf = async (response) => ({
      headers: [...response.headers].filter(([name]) => name !== "date"),
      body: await response.text(),
    });
    // These fill the cache, so that a set must then be asked for three times to be kept.
    for (let pool = 0; pool < 13; pool++) await (await ask(pool)).text();

    const head = await ask(14, { method: "HEAD" });
    expect([head.status, await head.text()]).toEqual([200, ""]);
    const rare = await replyOf(await ask(13));
    expect(settingsOf(rare.body)).toContain("né 13");
    expect(partsOf(rare.body).some(({ content }) => content === script)).toBe(true);
    for (let again = 0; again < 3; again++) expect(await replyOf(await ask(13))).toEqual(rare);
    expect((await claimsFor(query(13)))["vendor-data"] === rare.body).toBe(true);
    expect(broker.output()).not.toContain("ERR_HTTP_HEADERS_SENT");
  });

  test("the JWKS has the signing key's public half", async () => {
    const { kid } = decodeProtectedHeader(await broker.text("/image-data?os=a"));
    const { keys } = JSON.parse(await broker.text("/.well-known/jwks.json"));
    const point = { x: expect.any(String), y: expect.any(String) };
    expect(keys).toEqual([{ kty: "EC", crv: "P-256", ...point, kid, alg: "ES256", use: "sig" }]);
  });

  test("/healthz says how long the keyset has left", async () => {
    const health = JSON.parse(await broker.text("/healthz"));
    expect(health.status).toBe("ok");
    expect(health.keyset.secondsLeft / 86_400).toBeCloseTo(365, 0);
  });
});
