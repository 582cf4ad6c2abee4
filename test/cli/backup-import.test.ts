import { readFile, writeFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { verifyImageData } from "../../shared/signing/verify.ts";
import { withChecksum } from "../../shared/store/checksummed.ts";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { exportedBroker, newFile, OBJECTS, USER_DATA } from "../support/exported-broker.ts";
import { refused } from "../support/refusal.ts";
import { serve } from "../support/server.ts";

const { source, file, first, token } = await exportedBroker();

async function repliesOf(broker) {
  const parts = ["meta-data", "user-data", "vendor-data", "network-config"];
  const paths = [
    "/vendor-data?os=debian",
    "/vendor-data?os=debian&channel=canary",
    "/ignition?os=flatcar",
    ...parts.map((part) => `/seed/${token}/${part}`),
  ];
  const replies = {};
  for (const path of paths) {
    const response = await broker.request(path);
    expect(response.status, path).toBe(200);
    replies[path] = Buffer.from(await response.bytes());
  }
  const request = { trust: source.keys.trust, selector: { os: "debian" } };
  const { claims } = await verifyImageData(await broker.text("/image-data?os=debian"), request);
  const history = (await broker.api("GET", "/v1/channels/stable")).body;
  return { replies, claims: { ...claims, exp: 0 }, history };
}

test("from SQLite to R2 to Blob, replies are the same and seed tokens still work", async () => {
  const expected = await repliesOf(source);
  expect(expected.replies[`/seed/${token}/user-data`]).toEqual(USER_DATA);
  let from = file;
  for (const host of ["cloudflare", "azure"]) {
    await using target = await startBroker({ host, keys: source.keys });
    expect(await target.cli(["import", from])).toMatchObject({
      code: 0,
      stdout: `${OBJECTS} created, 0 already there, 0 replaced\n`,
      stderr: expect.stringContaining(`Imported ${OBJECTS} of ${OBJECTS} objects`),
    });
    expect(await repliesOf(target)).toEqual(expected);
    from = await newFile();
    expect((await target.cli(["export", from])).code).toBe(0);
    expect((await readFile(from)).equals(await readFile(file))).toBe(true);
    expect((await target.api("POST", "/v1/channels/stable/rollback")).body.revision).toBe(first);
  }
});

test("an import rides out a platform that throttles, or drops a connection", async () => {
  await using target = await startBroker();
  let requests = 0;
  await using proxy = await serve(async (request, response) => {
    const { method, url, headers } = request;
    const body = await buffer(request);
    if (++requests === 1) return response.writeHead(429).end();
    const real = await target.request(url, {
      method,
      body,
      headers: { authorization: headers.authorization },
    });
    // The broker has made this write, so the retry finds the object already there.
    if (requests === 2) return response.destroy();
    response.writeHead(real.status).end(await real.text());
  });
  const env = { BOOTSEAL_URL: proxy.url };
  expect((await target.cli(["import", file], { env })).stdout).toContain(
    `${OBJECTS - 1} created, 1 already there`,
  );
});

/** Runs an import that loses its broker after `objects` of them are stored. */
async function importPart(target, objects) {
  let requests = 0;
  await using proxy = await serve(async (request, response) => {
    const body = await buffer(request);
    if (++requests > objects) return response.writeHead(500).end();
    const headers = { authorization: request.headers.authorization };
    const real = await target.request(request.url, { method: "PUT", body, headers });
    response.writeHead(real.status).end(await real.text());
  });
  expect((await target.cli(["import", file], { env: { BOOTSEAL_URL: proxy.url } })).code).toBe(1);
}

const statusOf = async (broker, token) => (await broker.request(`/seed/${token}/meta-data`)).status;

test.each([1, 10, OBJECTS - 1])(
  "an import that was cut off after %i objects resumes",
  async (done) => {
    await using target = await startBroker({ keys: source.keys });
    await importPart(target, done);
    expect((await target.cli(["import", file])).code).toBe(0);
    expect(await repliesOf(target)).toEqual(await repliesOf(source));
  },
);

test("a resumed import does not bring back what was deleted in the meantime", async () => {
  await using target = await startBroker();
  await importPart(target, OBJECTS - 2);
  expect((await target.api("DELETE", "/v1/instances/web-0")).status).toBe(204);
  expect(await target.cli(["import", file])).toMatchObject(
    refused("instances/web-0: it may have been deleted"),
  );
  expect(await statusOf(target, token)).toBe(404);
});

test.each(["node", "cloudflare", "azure"])(
  "on %s, a broker that has moved on revives only what is asked for, and names the rest",
  async (host) => {
    await using target = await startBroker({ host });
    await target.cli(["import", file]);
    await target.api("DELETE", "/v1/instances/web-7");
    await target.api("POST", "/v1/instances/web-0/token");
    await target.publish(marked("newer"));
    const state = async () => [
      (await target.api("GET", "/v1/instances/web-7")).status,
      await statusOf(target, token),
      /newer|second/.exec(await target.text("/vendor-data?os=a"))[0],
    ];

    for (const flags of [[], ["--replace"]]) {
      const { code, stdout, stderr } = await target.cli(["import", file, "--json", ...flags]);
      expect([code, stderr]).toEqual([1, expect.stringContaining("--revive")]);
      expect(JSON.parse(stdout).faults.sort((a, b) => a.field.localeCompare(b.field))).toEqual([
        { field: "channels/stable", message: expect.stringMatching(/serve [0-9a-f]{64}/) },
        { field: "instances/web-0", message: expect.stringContaining("and its token") },
        { field: "instances/web-7", message: expect.stringContaining("come back with its token") },
      ]);
      expect(await state()).toEqual([404, 404, "newer"]);
    }

    expect((await target.cli(["import", file, "--revive", "web-7"])).code).toBe(2);
    await target.cli(["import", file, "--revive", "instances/web-7"]);
    expect(await state()).toEqual([200, 404, "newer"]);
    expect((await target.cli(["import", file, "--revive", "all"])).code).toBe(0);
    expect(await state()).toEqual([200, 200, "second"]);
  },
);

test("an old export revives nothing on its own broker, or on one restored from a later export", async () => {
  await using origin = await startBroker();
  await origin.publish(marked("only"));
  const gone = await origin.register("gone");
  const [older, later] = [await newFile(), await newFile()];
  await origin.cli(["export", older]);
  await origin.api("DELETE", "/v1/instances/gone");
  await origin.cli(["export", later]);
  await using restored = await startBroker();
  expect((await restored.cli(["import", later])).code).toBe(0);
  for (const broker of [origin, restored]) {
    expect(await broker.cli(["import", older])).toMatchObject(refused("instances/gone"));
    expect(await statusOf(broker, gone.token)).toBe(404);
  }
});

test("a file that is cut short or changed is refused before anything is stored", async () => {
  await using target = await startBroker();
  const whole = await readFile(file, "latin1");
  const spoilt = [
    [whole.slice(0, whole.length / 2), "cut short"],
    [whole.slice(0, whole.lastIndexOf("end ")), "cut short"],
    [whole.slice(0, -1), "cut short"],
    [whole.replace("second", "secomd"), "was changed"],
    [whole + whole, "was changed"],
    [whole.replaceAll("\n", "\r\n"), "not a file as bootseal export writes it"],
    ["", "not a file as bootseal export writes it"],
  ];
  for (const [content, reason] of spoilt) {
    const path = await newFile();
    await writeFile(path, content, "latin1");
    expect(await target.cli(["import", path])).toMatchObject(refused(reason));
  }
  expect((await target.api("GET", "/v1/revisions")).body.revisions).toEqual([]);
});

test("the broker refuses an object that is misnamed, or points at a revision that it lacks", async () => {
  const absent = "0".repeat(64);
  async function put(key, value, storedAs = key) {
    const { body } = await withChecksum(value, () => storedAs);
    const headers = { authorization: `Bearer ${source.keys.tokens.admin}` };
    return (
      await (await source.request(`/v1/objects/${key}`, { method: "PUT", headers, body })).json()
    ).code;
  }
  expect(await put("channels/a", { revision: first, history: [] }, "channels/b")).toBe(
    "invalid-record",
  );
  expect(await put("channels/a", { revision: absent, history: [] })).toBe("unknown-revision");
  expect(await put("channels/A", { revision: first, history: [] })).toBe("invalid-request");
  expect(await put(`revisions/${absent}`, { images: [], layers: [] })).toBe("invalid-record");
  expect(await put("instances/a", { id: "b", record: {}, seed: { revision: first } })).toBe(
    "invalid-record",
  );
});
