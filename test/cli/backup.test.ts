import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { download } from "../../infra/cli/backup/transfer.ts";
import { verifyImageData } from "../../shared/signing/verify.ts";
import { withChecksum } from "../../shared/store/checksummed.ts";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { CLI } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { serve } from "../support/server.ts";

const USER_DATA = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const INSTANCES = 30;
// Three revisions, a base for two of them, the instances, and two channels.
const OBJECTS = 3 + 2 + INSTANCES + 2;
const newFile = async () => join(await scratchFolder("export"), "backup");
const failure = (reason) => ({ code: 1, stderr: expect.stringContaining(reason) });

const source = await startBroker();
const file = await newFile();
const first = await source.publish(marked("first"));
const { token } = await source.register("web-0", { userData: USER_DATA.toString("base64") });

beforeAll(async () => {
  await source.publish(marked("second"));
  await source.publish(marked("next"), "canary");
  for (let n = 1; n < INSTANCES; n++) await source.register(`web-${n}`);
  expect(await source.cli(["export", file])).toMatchObject({
    code: 0,
    stdout: `${file}: 3 revisions, ${INSTANCES} instances, 2 channels\n`,
    stderr: expect.stringContaining(`Exported ${OBJECTS} objects`),
  });
});
afterAll(() => source.stop());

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

test("only its owner can read the export, and it is replaced only on request", async () => {
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  const other = await newFile();
  await writeFile(other, "precious", { mode: 0o644 });
  expect(await source.cli(["export", other])).toMatchObject(failure("--replace"));
  expect(await readFile(other, "utf8")).toBe("precious");
  expect((await source.cli(["export", other, "--replace"])).code).toBe(0);
  expect((await stat(other)).mode & 0o777).toBe(0o600);
});

test("an interrupted export leaves nothing behind", async () => {
  await using silent = await serve();
  const path = await newFile();
  const env = { BOOTSEAL_URL: silent.url, BOOTSEAL_TOKEN: "any" };
  const child = spawn(CLI[0], [CLI[1], "export", path], { env });
  await once(silent.server, "request");
  expect(await readdir(dirname(path))).toHaveLength(2);
  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([null, "SIGINT"]);
  expect(await readdir(dirname(path))).toEqual([".gitignore"]);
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
    failure("instances/web-0: it may have been deleted"),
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
    expect(await broker.cli(["import", older])).toMatchObject(failure("instances/gone"));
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
    expect(await target.cli(["import", path])).toMatchObject(failure(reason));
  }
  expect((await target.api("GET", "/v1/revisions")).body.revisions).toEqual([]);
});

test("export needs the secrets scope, and import every scope that writes as well", async () => {
  const { tokens } = source.keys;
  const as = (scope) => ({ env: { BOOTSEAL_TOKEN: tokens[scope] } });
  const path = await newFile();
  for (const scope of ["read", "publish", "instances"]) {
    expect(await source.cli(["export", path], as(scope))).toMatchObject(
      failure("needs the secrets scope"),
    );
    const read = await source.api("GET", "/v1/objects/instances/web-0", undefined, {
      token: tokens[scope],
    });
    expect(read.status).toBe(403);
  }
  expect(await readdir(dirname(path))).toEqual([".gitignore"]);
  expect((await source.cli(["export", path], as("secrets"))).code).toBe(0);
  for (const scope of ["secrets", "publish", "instances"])
    expect(await source.cli(["import", path], as(scope))).toMatchObject(failure("missing-scope"));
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

test("a revision that is published during an export still comes before its channel", async () => {
  await using broker = await startBroker();
  await broker.publish(marked("early"));
  await broker.register("web");
  for (const [name, value] of Object.entries(broker.env)) vi.stubEnv(name, value);
  const order = [];
  let late = "";
  for await (const { kind, name } of download(expect.unreachable)) {
    order.push(name);
    if (kind === "instances") late = await broker.publish(marked("late"));
  }
  vi.unstubAllEnvs();
  expect(order.slice(2)).toEqual(["web", late, "stable"]);
});

test("an export names a damaged record, and still saves the rest", async () => {
  await using broker = await startBroker();
  await broker.cli(["import", file]);
  using database = new DatabaseSync(broker.database);
  database.exec("UPDATE objects SET body = substr(body, 1, 200) WHERE key = 'instances/web-3'");
  const path = await newFile();
  expect(await broker.cli(["export", path])).toMatchObject(
    failure("instances/web-3: it is damaged"),
  );
  expect((await source.cli(["import", path])).stdout).toContain(`${OBJECTS - 1} already there`);
  // Its token may have been replaced since the export.
  const refused = await broker.cli(["import", file, "--replace"]);
  expect(refused).toMatchObject(failure("web-3: the broker's is damaged, and may be newer"));
  expect(refused.stderr).toContain("and its token");
  const revived = await broker.cli(["import", file, "--revive", "instances/web-3"]);
  expect(revived.stdout).toContain("1 replaced");
});

test.each([
  ["a damaged record", "UPDATE objects SET body = x'00' WHERE key = ?", "instances/web-3"],
  ["a lost revision", "DELETE FROM objects WHERE key = ?", `revisions/${first}`],
])("an export never replaces the last copy of %s", async (_, damage, key) => {
  await using broker = await startBroker();
  await broker.cli(["import", file]);
  const [backup, other] = [await newFile(), await newFile()];
  await writeFile(backup, await readFile(file));
  using database = new DatabaseSync(broker.database);
  database.prepare(damage).run(key);

  const refused = await broker.cli(["export", backup, "--replace"]);
  expect(refused).toMatchObject(failure("was not replaced"));
  expect(refused.stderr).toContain(key);
  expect((await readFile(backup)).equals(await readFile(file))).toBe(true);
  // A file that lacks the object too has nothing to lose, so backups can go on.
  for (const flags of [[], ["--replace"]])
    expect(await broker.cli(["export", other, ...flags])).toMatchObject(failure("all the rest"));

  expect((await broker.cli(["import", backup, "--revive", key])).code).toBe(0);
  expect((await broker.cli(["export", backup, "--replace"])).code).toBe(0);
});

test("a store that has started again from nothing does not replace its backup", async () => {
  await using broker = await startBroker();
  await broker.publish(marked("since"));
  const backup = await newFile();
  await writeFile(backup, await readFile(file));
  expect(await broker.cli(["export", backup, "--replace"])).toMatchObject(
    failure(`revisions/${first}: the store has lost it`),
  );
  expect((await readFile(backup)).equals(await readFile(file))).toBe(true);
});
