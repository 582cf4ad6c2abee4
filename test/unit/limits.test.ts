import { expect, test } from "vitest";
import { cloudConfig, marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { times } from "../support/times.ts";

const MiB = 1024 * 1024;
const broker = await inProcessBroker();
await broker.publish(marked("a"));

const script = (bytes) => `#!/bin/sh\n${"#".repeat(bytes - 10)}`;
const labels = (count) => Object.fromEntries(times(count, (index) => [`l${index}`, "v"]));
const upload = (files) => broker.api("POST", "/v1/revisions", { files });
const layer = (yaml) => upload({ "a/layer.yaml": "", "a/a.yaml": cloudConfig(yaml) });
const put = (fields) =>
  broker.api("PUT", "/v1/instances/a", { delivery: "token", selector: { os: "a" }, ...fields });
const get = async (query) => {
  const response = await broker.request(`/image-data?${new URLSearchParams(query)}`);
  return { status: response.status, text: await response.text() };
};
const catalogOf = (bytes) =>
  upload(
    Object.fromEntries(
      times(17, (index) => [
        [`${index}/layer.yaml`, `match: { os: os${index} }`.padEnd(20)],
        [`${index}/a.sh`, script((index ? MiB - 100 : bytes - 16 * (MiB - 100)) - 20)],
      ]).flat(),
    ),
  );
const nested = (depth, inner = "") => `${"[".repeat(depth)}${inner}${"]".repeat(depth)}`;

test.each([
  ["a catalog's bytes", 16 * MiB, "16 MiB", catalogOf],
  [
    "layers",
    10_000,
    "10000 layers",
    (n) => upload(Object.fromEntries(times(n, (index) => [`${index}/layer.yaml`, ""]))),
  ],
  ["a layer's bytes", MiB, "1 MiB", (n) => upload({ "a/layer.yaml": "", "a/a.sh": script(n) })],
  ["a name", 255, "255 bytes", (n) => upload({ [`${"a".repeat(n)}/layer.yaml`]: "" })],
  ["nesting", 64, "limit of 64", (n) => layer(`output: ${nested(n - 1)}`)],
  [
    "nesting through an alias",
    64,
    "limit of 64",
    (n) => layer(`output: &a ${nested(40)}\nreporting: ${nested(n - 41, "*a")}`),
  ],
  [
    "a layer's labels",
    32,
    "at most 32",
    (n) => upload({ "a/layer.yaml": JSON.stringify({ match: { labels: labels(n) } }) }),
  ],
  [
    "a query's labels",
    32,
    "32 labels",
    (n) => get([["os", "a"], ...times(n, (index) => [`label.l${index}`, "v"])]),
  ],
  ["a record's labels", 32, "32 labels", (n) => put({ selector: { os: "a", labels: labels(n) } })],
  ["a selector value", 256, "256 characters", (n) => get({ os: "😀".repeat(n) })],
  [
    "platform files",
    MiB,
    "1 MiB",
    (n) => put({ platform: { "a.sh": script(n - 10), "b.sh": script(10) } }),
  ],
  ["user-data", MiB, "1 MiB", (n) => put({ userData: Buffer.alloc(n).toString("base64") })],
  ["SSH keys", 256, "256 keys", (n) => put({ sshKeys: times(n, () => ed25519Key()) })],
  [
    "network-config",
    256 * 1024,
    "256 KiB",
    (n) => put({ networkConfig: "version: 2\n#".padEnd(n, "x") }),
  ],
  ["meta-data", 64 * 1024, "64 KiB", (n) => put({ metaData: { a: "x".repeat(n - 8) } })],
  [
    "meta-data's nesting",
    64,
    "64 deep",
    (n) => put({ metaData: { a: JSON.parse(nested(n - 1)) } }),
  ],
])("%s: accepted at %i, and refused past it with the limit", async (_, limit, stated, send) => {
  const atLimit = await send(limit);
  expect(atLimit.status, atLimit.text.slice(0, 500)).toBeLessThan(300);
  expect(await send(limit + 1)).toMatchObject({
    status: 400,
    text: expect.stringContaining(stated),
  });
});

test("aliases that multiply are refused before they are expanded", async () => {
  const levels = times(
    40,
    (index) => `  l${index + 1}: &l${index + 1} [${times(9, () => `*l${index}`)}]`,
  );
  expect((await layer(`output:\n  l0: &l0 x\n${levels.join("\n")}`)).text).toContain(
    "aliases expand past the limit of 1 MiB",
  );
});

test("many small layers cannot expand past a broker's memory", async () => {
  const swollen = cloudConfig(`output: [&a ${"x".repeat(10_000)}, ${times(90, () => "*a")}]`);
  const files = times(1000, (index) => [
    [`${index}/layer.yaml`, ""],
    [`${index}/a.yaml`, swollen],
  ]);
  expect((await upload(Object.fromEntries(files.flat()))).text).toContain("limit of 48 MiB");
});

test("the files of a layer share one allowance for their aliases", async () => {
  const swollen = cloudConfig(`output: [&a ${"x".repeat(10_000)}, ${times(60, () => "*a")}]`);
  expect((await put({ platform: { "a.yaml": swollen } })).status).toBeLessThan(300);
  expect((await put({ platform: { "a.yaml": swollen, "b.yaml": swollen } })).text).toContain(
    "limit of 1 MiB",
  );
});

test("a long list of merged aliases does not overflow the stack", async () => {
  expect(
    (await layer(`output: &a {}\nreporting: { <<: [${times(200_000, () => "*a")}] }`)).status,
  ).toBe(201);
});

test("nesting far past the limit is an error, and does not overflow the stack", async () => {
  expect((await layer(`output: ${nested(400_000)}`)).text).toContain("limit of 64");
});

test.each([
  ["POST", "/v1/revisions", 40 * MiB],
  ["PUT", "/v1/instances/a", 12 * MiB],
  ["POST", "/instance-data", 16 * 1024],
])("an endless body to %s %s is read no further than its limit", async (method, path, limit) => {
  let sent = 0;
  const pull = (controller) => {
    sent += 16_384;
    controller.enqueue(new Uint8Array(16_384));
  };
  const headers = { authorization: `Bearer ${broker.keys.tokens.admin}` };
  const response = await broker.request(path, {
    method,
    headers,
    body: new ReadableStream({ pull }),
    duplex: "half",
  });
  expect([response.status, sent > limit, sent < limit + 100_000]).toEqual([413, true, true]);
});
