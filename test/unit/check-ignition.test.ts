import { describe, expect, test } from "vitest";
import { checkMerges } from "../../shared/provisioners/ignition/check/merge-check.ts";
import { ignition, unit } from "../support/catalog.ts";
import {
  BAD_MERGES,
  file,
  GOOD_MERGES,
  HASHED,
  hashOf,
  PLAIN,
} from "../support/ignition-merges.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { problemsIn } from "../support/problems.ts";
import { times } from "../support/times.ts";

const REMOTE = { source: "https://example.com/a", verification: hashOf("a") };
const TWICE = { passwd: { users: [{ name: "ops" }, { name: "ops", shell: "/bin/sh" }] } };
const storage = (lists) => ({ storage: lists });
const luks = (fields) => storage({ luks: [{ name: "a", device: "/dev/a", ...fields }] });
const appending = (fields) => file({ append: [{ ...REMOTE, ...fields }] });

const problemsOf = (text) => problemsIn({ "a/layer.yaml": "private: true", "a/a.ign": text });

test.each([
  ["bad JSON", '{\n"ignition": {},\n}', /:3: invalid JSON/],
  [
    "a stray token",
    '{\n"ignition": { "version": "3.0.0" },\n"storage": [1,], "passwd": {} }',
    /:3: invalid JSON/,
  ],
  [
    "a duplicate key",
    '{"ignition": {"version": "3.0.0"},\n"ignition": {}}',
    /:2: duplicate key "ignition"/,
  ],
  ["deep nesting", `${"[".repeat(400_000)}${"]".repeat(400_000)}`, /limit of 64/],
  ["an unknown version", ignition({}, "3.3"), /unknown Ignition version "3.3"/],
  ["a misspelt section", ignition({ sytemd: {} }), /did you mean "systemd"/],
  [
    "a key in capitals",
    '{"ignition":{"version":"3.0.0","Config":{"replace":{}}}}',
    /did you mean "config"/,
  ],
  [
    "a key that every object has",
    ignition({}).replace("{", '{"__proto__":{},'),
    /unknown Ignition key/,
  ],
  [
    "a key of Butane's",
    ignition({ passwd: { users: [{ name: "a", ssh_authorized_keys: [] }] } }),
    /did you mean "sshAuthorizedKeys"/,
  ],
  [
    "a key in the wrong place",
    ignition({ files: [] }),
    /"files" is in the wrong place; move it to storage$/,
  ],
  [
    "a wrong type",
    ignition(file({ mode: "0644" })),
    /mode has the wrong type; write a JSON whole number/,
  ],
  [
    "a number where text belongs",
    ignition(file({}, "X")).replace('"X"', "1e3"),
    /path has the wrong type/,
  ],
  ["a decimal mode", ignition(file({ mode: 644 })), /write 420 for 0644/],
  [
    "a repeated user",
    ignition(TWICE).replace("},{", "},\n{"),
    /:2: "ops" is repeated in users; join/,
  ],
  ["a relative path", ignition(file({}, "etc/x")), /"etc\/x" is relative; write "\/etc\/x"/],
  [
    "a bad unit name",
    ignition(unit("docker")),
    /"docker" has no known extension; end it in .service/,
  ],
  [
    "a broken unit",
    ignition(unit("a.service", { contents: "[Unit]\n\nAfter" })),
    /line 3 of this unit/,
  ],
  [
    "a hash that is not hex",
    ignition(appending({ verification: { hash: `sha256-${"x".repeat(64)}` } })),
    /malformed/,
  ],
  [
    "merge",
    '{"ignition":{"version":"3.0.0","config":{"merge":[{"source":"data:,"}]}}}',
    /may not use merge/,
  ],
  [
    "replace",
    '{"ignition":{"version":"3.0.0","config":{"replace":{"source":"data:,"}}}}',
    /may not use replace/,
  ],
  ["a remote source with no hash", ignition(appending({ verification: {} })), /has no hash/],
  // Debian's ignition-validate is too old to confirm the rest.
  [
    "an ARN with no key",
    ignition(appending({ source: "arn:aws:s3:::a" }), "3.4.0"),
    /names no S3 object/,
  ],
  [
    "an advertisement that is not JSON",
    ignition(
      luks({ clevis: { tang: [{ url: "http://a", thumbprint: "a", advertisement: "{" }] } }),
      "3.4.0",
    ),
    /advertisement is not JSON/,
  ],
  [
    "cex with clevis",
    ignition(luks({ cex: { enabled: true }, clevis: { tpm2: true } }), "3.5.0"),
    /cex cannot go/,
  ],
  [
    "a file where a drop-in goes",
    ignition({
      ...unit("a.service", { dropins: [{ name: "b.conf", contents: "[Unit]" }] }),
      ...file({}, "/etc/systemd/system/a.service.d/b.conf"),
    }),
    /both storage and systemd.units write/,
  ],
])("%s is an error, with its line and fix", async (_, text, expected) => {
  const problems = await problemsOf(text);
  expect(problems).toEqual([expect.stringMatching(expected)]);
  expect(problems[0]).toMatch(/^error a\/a.ign:\d: .+; .+/);
});

test.each([
  [1, appending({ httpHeaders: [] })],
  [1, appending({ verification: { hash: `sha256-${"0".repeat(64)}` } })],
  [2, luks({})],
  [3, { kernelArguments: {} }],
  [4, appending({ source: "arn:aws:s3:::a/b" })],
  [4, luks({ discard: true })],
  [5, luks({ cex: { enabled: true } })],
  [6, luks({ clevis: { custom: { pin: "own", config: "{}" } } })],
])("spec 3.%i is the first to allow %j", async (spec, config) => {
  expect(await problemsOf(ignition(config, `3.${spec}.0`))).toEqual([]);
  expect(await problemsOf(ignition(config, `3.${spec - 1}.0`))).toEqual([
    expect.stringContaining(`needs spec 3.${spec}.0 or later`),
  ]);
});

test("what tools write for an empty setting, and any character that JSON allows, are accepted", async () => {
  const config = {
    ignition: {
      version: "3.2.0",
      config: { replace: { source: null, verification: {} } },
      proxy: {},
    },
    passwd: { users: [{ name: "a", gecos: "\u2028\u007f" }] },
    systemd: null,
  };
  expect(
    await problemsOf(`\ufeff${JSON.stringify(config, null, "\t").replaceAll("\n", "\r\n")}`),
  ).toEqual([]);
});

test("the broker refuses such a config in a catalog and in an instance's files", async () => {
  const broker = await inProcessBroker();
  await broker.publish({ "a/layer.yaml": "" });
  const files = { "a/layer.yaml": "", "a/a.ign": ignition(TWICE) };
  expect(await broker.api("POST", "/v1/revisions", { files })).toMatchObject({
    status: 400,
    text: expect.stringContaining("is repeated in users"),
  });
  const record = {
    delivery: "token",
    selector: { os: "a" },
    platform: { "a.ign": ignition(file({}, "etc/x")) },
  };
  expect(await broker.api("PUT", "/v1/instances/a", record)).toMatchObject({
    status: 400,
    text: expect.stringMatching(/line 1: the path .* is relative/),
  });
});

test.each([
  [REMOTE, /inherits its hash, and the boot fails; write the file to .* storage.links/],
  [
    { source: "data:,", compression: "gzip" },
    /inherits its compression, .*; use a plain data: URL/,
  ],
  [{ ...REMOTE, httpHeaders: [{ name: "A", value: "b" }] }, /inherits its hash and httpHeaders/],
])("a file that a tenant could not override is a warning: %j", async (contents, expected) => {
  const problems = await problemsOf(ignition(file({ contents })));
  expect(problems).toEqual([expect.stringMatching(expected)]);
  expect(problems[0]).toMatch(/^warning a\/a.ign:1: a tenant who overrides "\/etc\/a"/);
});

describe("configs that are valid alone", () => {
  async function errorsOf(configs, matches = [], images = "[]") {
    const files = configs.flatMap((config, index) => [
      [`${index}/layer.yaml`, `private: true\nmatch: ${matches[index] ?? "{}"}`],
      [`${index}/a.ign`, `\n${ignition(config)}`],
    ]);
    const problems = await problemsIn({ "images.yaml": images, ...Object.fromEntries(files) });
    return problems.filter((it) => it.startsWith("error"));
  }

  test.each(BAD_MERGES)("are refused for %s, in the later file", async (_, configs, expected) => {
    const errors = await errorsOf(configs);
    expect(errors).toEqual([expect.stringMatching(expected)]);
    expect(errors[0]).toMatch(/^error 1\/a.ign:2: once merged over 0\/a.ign, /);
  });

  test.each(GOOD_MERGES)("are accepted with %s", async (_, configs) => {
    expect(await errorsOf(configs)).toEqual([]);
  });

  test.each([
    ["{ os: a }", "{ os: b }", 0],
    ["{ os: b }", "{ os: [a, b] }", 1],
    ["{ os: a }", "{ os: a, labels: { zone: x } }", 1],
    ["{ labels: { zone: x } }", "{ labels: { zone: y } }", 0],
    ["{ release: '<10' }", "{ release: '>=10' }", 0],
    ["{ release: '<11' }", "{ release: '>=10' }", 1],
    ["{ os: listed }", "{ labels: { zone: x } }", 1],
    ["{ os: listed }", "{ arch: x86_64 }", 1],
  ])("are merged only if a guest gets both: %s and %s", async (first, second, count) => {
    const images = "[{ name: a, os: listed, arch: x86_64 }]";
    expect(await errorsOf([HASHED, PLAIN], [first, second], images)).toHaveLength(count);
  });

  test("are refused at registration if the later is an instance's own", async () => {
    const broker = await inProcessBroker();
    await broker.publish({ "a/layer.yaml": "match: { os: a }", "a/a.ign": ignition(HASHED) });
    const platform = { "b.ign": ignition(PLAIN) };
    const register = (os) =>
      broker.api("PUT", `/v1/instances/${os}`, { delivery: "token", selector: { os }, platform });
    expect(await register("a")).toMatchObject({
      status: 400,
      text: expect.stringMatching(
        /platform.b.ign.*line 1: once merged over a\/a.ign, this source inherits the hash/,
      ),
    });
    expect((await register("b")).status).toBe(201);
  });

  test("are not blamed for a fault that one of them has alone, as in an old revision", () => {
    const configs = [file({ overwrite: true }, "a"), PLAIN];
    expect(
      checkMerges([configs.map((it, index) => ({ name: `${index}`, config: ignition(it) }))]),
    ).toEqual([]);
  });
});

// Ignition compares every pair of many of these. A check that did the same would outlast the test's
// time limit at this size.
test.each([
  ["links", storage({ links: times(30_000, (index) => ({ path: `/${index}`, target: "a" })) })],
  [
    "parts of a path",
    storage({ links: [{ path: "/b", target: "a" }], files: [{ path: "/a".repeat(500_000) }] }),
  ],
  [
    "partitions",
    storage({
      disks: [
        {
          device: "/a",
          partitions: times(22_000, (n) => ({ number: n + 1, startMiB: n + 1, sizeMiB: 1 })),
        },
      ],
    }),
  ],
  ["continued lines", unit("a.service", { contents: `[Unit]\nA=${"\\\n".repeat(250_000)}` })],
  ["parameters of a data URL", file({ contents: { source: `data:${";a=b".repeat(250_000)},` } })],
  ["letters of a host", appending({ source: `http://${"a".repeat(1_000_000)}` })],
])("a config that is all %s is checked", async (_, config) => {
  expect(await problemsOf(ignition(config))).toEqual([]);
});
