import { decodeJwt } from "jose";
import { beforeAll, expect, test, vi } from "vitest";
import { marked, settingsOf } from "../support/catalog.ts";
import { layer } from "../support/layer.ts";
import { logLinesOf } from "../support/log-lines.ts";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

const DEBIAN = "7b5d0c1e-aaaa-4bbb-8ccc-0123456789ab";
const namedLayer = (name, manifest) => layer(name, manifest, `ntp: { servers: [from-${name}] }`);
const CATALOG = {
  "images.yaml": `
- { name: debian-12, os: Debian, release: bookworm, arch: amd64, ids: [older, ${DEBIAN.toUpperCase()}] }
- { name: rhel-9, os: rhel, release: 9.6, ids: [rhel-id] }`,
  ...namedLayer("all", ""),
  ...namedLayer("debian", "match: { os: debian, release: 12, arch: x86_64 }"),
  ...namedLayer("eu", "match: { labels: { region: eu } }"),
  ...namedLayer("licence", "match: { os: rhel }\nprivate: true"),
  ...namedLayer("us", "match: { labels: { region: us } }"),
};
const basic = (password) => ({ authorization: `Basic ${btoa(`nova:${password}`)}` });
const layersIn = (vendorData) => settingsOf(vendorData).match(/(?<=from-)\w+/g);

onEveryHost({ settings: { BOOTSEAL_LABELS: "region=us" } }, (broker) => {
  let revision;
  beforeAll(async () => {
    revision = await broker.publish(CATALOG);
  });

  const post = (body, query = "", headers = basic(broker.keys.tokens.nova)) =>
    broker.request(`/openstack/vendor-data${query}`, {
      method: "POST",
      headers: { connection: "close", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  const layersFor = async (...call) => layersIn(await (await post(...call)).json());

  async function logOf(instance) {
    await vi.waitUntil(() => broker.output().includes(instance), { timeout: 30_000 });
    return logLinesOf(broker).find((line) => JSON.stringify(line).includes(instance));
  }

  test("an image id gets its image's vendor-data, as one JSON string", async () => {
    const response = await post({ "image-id": DEBIAN });
    expect(response.headers.get("content-type")).toBe("application/json");
    expect(response.headers.get("cache-control")).toContain("no-store");
    expect(await response.json()).toBe(
      await broker.text("/vendor-data?os=debian&release=12&arch=x86_64"),
    );
    expect(await layersFor({ "image-id": "OLDER" })).toEqual(["all", "debian", "us"]);
  });

  test("the URL gives labels and a channel, and nothing else", async () => {
    const body = { "image-id": DEBIAN };
    expect(await layersFor(body, "?label.region=eu")).toEqual(["all", "debian", "eu"]);
    await broker.publish(marked("next"), "canary");
    expect(await (await post(body, "?channel=canary")).json()).toContain("final_message: next");
    await expectProblem(await post(body, "?channel=nope"), 400, "unknown-channel");
    await expectProblem(await post(body, "?os=rhel"), 400, "invalid-selector", '"os"');
    await expectProblem(
      await post(body, "?label.a=1&label.a=2"),
      400,
      "invalid-selector",
      "repeated",
    );
  });

  test("private layers go to Nova, and to no public route before or after", async () => {
    const expectNoLeak = async () => {
      const query = "?os=rhel&release=9.6";
      expect(layersIn(await broker.text(`/vendor-data${query}`))).toEqual(["all", "us"]);
      // A request with a nonce skips the cache of replies, so this tests the cache of documents.
      const jws = await broker.text(`/image-data${query}&nonce=${crypto.randomUUID()}`);
      expect(layersIn(decodeJwt(jws)["vendor-data"])).toEqual(["all", "us"]);
    };
    await expectNoLeak();
    expect(await layersFor({ "image-id": "rhel-id" })).toEqual(["all", "licence", "us"]);
    await expectNoLeak();
    expect(layersIn(await broker.text("/vendor-data?os=rhel&release=9.7"))).toEqual(["all", "us"]);
  });

  test("a missing or wrong credential is refused", async () => {
    const body = { "image-id": "rhel-id" };
    const { nova, secrets } = broker.keys.tokens;
    for (const headers of [
      {},
      { "x-auth-token": "keystone" },
      basic(""),
      { authorization: "Basic !" },
    ])
      await expectProblem(await post(body, "", headers), 401, "unauthenticated", "http_basic");
    await expectProblem(await post(body, "", basic(`${nova}x`)), 401, "unauthenticated");
    await expectProblem(await post(body, "", basic(secrets)), 403, "missing-scope", "nova");
    expect(await layersFor(body, "", { authorization: `Bearer ${nova}` })).toContain("licence");
  });

  test("Nova's token opens no call of the management API", async () => {
    const { paths } = JSON.parse(await broker.text("/openapi.json"));
    const calls = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => [method.toUpperCase(), path.replace(/\{\w+\}/g, "x")]),
    );
    expect(calls.length).toBeGreaterThan(10);
    for (const call of calls) {
      const { body } = await broker.api(...call, undefined, { token: broker.keys.tokens.nova });
      expect(body.code, call.join(" ")).toBe("missing-scope");
    }
  });

  test.each([
    ["an unknown image", "snapshot-1", '"snapshot-1"'],
    ["an id that is a property of every JavaScript object", "__proto__", '"__proto__"'],
    ["a server on a volume", "", "volume"],
    ["a null image", null, "volume"],
  ])("%s gets the layers with no OS condition, and a log line", async (_, imageId, cause) => {
    const instance = crypto.randomUUID();
    expect(await layersFor({ "image-id": imageId, "instance-id": instance })).toEqual([
      "all",
      "us",
    ]);
    expect(await logOf(instance)).toMatchObject({
      status: 200,
      outcome: "unknown-image",
      cause: expect.stringContaining(cause),
    });
  });

  test("what the tenant wrote chooses no layer, and is not logged", async () => {
    const instance = crypto.randomUUID();
    const tenant = {
      "user-data": btoa("tenant-secret"),
      hostname: "tenant-secret",
      metadata: { os: "rhel", "image-id": "rhel-id", "label.region": "eu", note: "tenant-secret" },
    };
    await expectProblem(await post(tenant), 400, "invalid-request", "image-id");
    await expectProblem(
      await post(JSON.stringify(tenant).slice(0, -1)),
      400,
      "invalid-request",
      "JSON",
    );
    const body = { ...tenant, "image-id": DEBIAN, "instance-id": instance };
    expect(await layersFor(body)).toEqual(["all", "debian", "us"]);
    expect(await logOf(instance)).toMatchObject({
      route: "/openstack/vendor-data",
      caller: "only-nova",
      selector: { os: "Debian", release: "bookworm", arch: "amd64" },
      revision,
      outcome: "ok",
    });
    const { nova } = broker.keys.tokens;
    for (const text of ["tenant-secret", tenant["user-data"], nova, btoa(`nova:${nova}`)])
      expect(broker.output()).not.toContain(text);
  });

  test("the largest body that Nova's default quotas allow is read, and one past the limit is not", async () => {
    // Python writes such a character as two escapes.
    const longest = "\\ud83d\\ude00".repeat(255);
    const metadata = Array.from({ length: 128 }, () => `"${longest}": "${longest}"`).join(", ");
    const body = `{"image-id": "older", "user-data": "${"A".repeat(65535)}", "metadata": {${metadata}}}`;
    expect(await layersFor(body)).toContain("debian");
    await expectProblem(await post(body.padEnd(1024 * 1024 + 1)), 413, "too-large", "1 MiB");
  });
});
