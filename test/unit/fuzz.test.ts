import * as fc from "fast-check";
import { expect, test } from "vitest";
import { explain } from "../../shared/check/explain.ts";
import { sshKeyFault } from "../../shared/instances/ssh-keys.ts";
import { parseSelector } from "../../shared/selector/selector.ts";
import { cloudConfig, ignition, marked, unit } from "../support/catalog.ts";
import { check } from "../support/check.ts";
import { mutationsOf } from "../support/fuzz.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";

const broker = await inProcessBroker();
await broker.publish(marked("a"));

const FILES = {
  "images.yaml":
    "- { name: a, os: debian, release: 12, ids: [x] }\n- { name: b, os: debian, release: 13 }\n",
  "a/layer.yaml":
    'match:\n  os: [debian]\n  release: ">=9 <14"\n  labels: { a: b }\nreplace: [ntp.servers]\nprivate: no\n',
  "a/a.yaml":
    cloudConfig(`ntp: &n { servers: [a] }\napt: { sources: { <<: *n } }\nruncmd:\n- [a, 1]\n- b\npackages: [a]
write_files:\n- path: /a\n  permissions: "0644"\n  defer: true\n  encoding: b64\n  content: |\n    H4sIAAAA`),
  "a/b.ign": ignition({
    ...unit("a.service"),
    storage: { files: [{ path: "/a", mode: 420, contents: { source: "data:;base64,AAAA" } }] },
  }),
  "a/c.yaml": "## template: jinja\n{% if a %}\n#cloud-config\nntp: {}\n{% endif %}\n",
};
const RECORD = {
  delivery: "seed-url",
  selector: { os: "debian", release: "12", labels: { a: "b" } },
  hostname: "a.b",
  metaData: { a: [1, { b: null }] },
  sshKeys: [`from="a" ${ed25519Key()}`],
  admin: { name: "root", passwordHash: PASSWORD_HASH, passwordLogin: true },
  networkConfig: "network: { version: 2 }",
  platform: { "a.yaml": cloudConfig("runcmd: [a]"), "layer.yaml": "replace: [runcmd]" },
  userData: "AAE=",
};

test.each(Object.keys(FILES))(
  "a mangled %s is compiled or reported, and never crashes",
  async (path) => {
    const selector = parseSelector(new URLSearchParams("os=debian&release=12&label.a=b"));
    const outcomes = new Set();
    for (const text of await mutationsOf(FILES[path], 2000)) {
      const { catalog, problems } = await check({ ...FILES, [path]: text });
      outcomes.add(Boolean(catalog));
      if (catalog) expect(explain(catalog, selector, true).layers).toHaveLength(1);
      else expect(problems.filter(({ line, fix }) => line >= 1 && fix)).not.toEqual([]);
    }
    expect(outcomes.size).toBe(2);
  },
);

test("a mangled record is a 400, or boots", async () => {
  const replaced = fc
    .tuple(fc.constantFrom(...Object.keys(RECORD)), fc.jsonValue())
    .map(([key, value]) => JSON.stringify({ ...RECORD, [key]: value }));
  const bodies = [
    ...(await mutationsOf(JSON.stringify(RECORD), 3000)),
    ...(await fc.sample(replaced, { seed: 1, numRuns: 1000 })),
  ];
  const headers = { authorization: `Bearer ${broker.keys.tokens.admin}` };
  const statuses = new Set();
  for (const [index, body] of bodies.entries()) {
    const response = await broker.request(`/v1/instances/i${index}`, {
      method: "PUT",
      headers,
      body,
    });
    expect([201, 400], body).toContain(response.status);
    statuses.add(response.status);
    const { seedUrl } = await response.json();
    if (seedUrl) expect((await broker.request(`${seedUrl}ignition`)).status).toBe(200);
  }
  expect(statuses.size).toBe(2);
});

test.each([
  "/image-data?os=a&release=1.2&label.a=b&channel=stable&nonce=0123456789abcdef",
  "/seed/a.b/user-data",
  "/v1/instances/a?secrets=1",
  "/v1/channels?limit=1&cursor=a",
])("a mangled %s is never a server error", async (target) => {
  for (const path of await mutationsOf(target.slice(1), 2000)) {
    const response = await broker.request(`http://broker.test/${path}`, {
      headers: { authorization: `Bearer ${broker.keys.tokens.admin}` },
    });
    expect(response.status, path).toBeLessThan(500);
  }
});

test("a mangled SSH key is accepted only as one line, and a refusal never repeats it", async () => {
  for (const line of await mutationsOf(RECORD.sshKeys[0], 5000)) {
    const fault = sshKeyFault(line);
    expect(fault ?? line).not.toMatch(fault ? /AAAA/ : /[\r\n\u2028]/);
  }
});

// Each would take hours if a pattern of ours were quadratic. A fault comes after the filler, so a
// check that gives up early fails the test too.
test.each([
  " ",
  "\n",
  "a",
  "$1$",
  "a:",
  "://",
  "#",
  "{%",
  "%} ",
  "- ",
  "1",
  "1:",
  ";",
  "\\",
  "pro attach ",
  " runcmd:\n",
  "{#",
  "{{",
  "echo a",
  "chpasswd",
  "a,\n",
  "subscription-manager ",
])("a megabyte of %j is checked to its end", async (piece) => {
  const filler = piece.repeat(1_000_000 / piece.length);
  const files = {
    "a.sh": `#!/bin/sh\n${filler}!`,
    "b.yaml": `## template: jinja\n${filler}!\n#cloud-config\n${" ".repeat(9)}`,
    "e.yaml": `## template: jinja\n#cloud-config\n${filler}\na: 1`,
    "f.yaml": cloudConfig(`output: [${filler}]`),
    "c.yaml": cloudConfig(`output: ${filler}!`),
    "d.yaml": cloudConfig(`runcmd:\n- '${filler}!'`),
  };
  for (const [name, text] of Object.entries(files)) {
    const ending = `${text}\n# -----BEGIN PRIVATE KEY-----`;
    const { problems } = await check({ "a/layer.yaml": "", [`a/${name}`]: ending });
    const found = problems.filter(({ message }) => message.includes("holds a private key"));
    expect(
      found.map(({ line }) => line),
      name,
    ).toEqual([ending.split("\n").length]);
  }
  const manifest = `match:\n  release: '${filler.replaceAll("\n", " ")}!'\n  os: ${JSON.stringify(filler.slice(0, 9))}`;
  const { catalog, problems } = await check({ "a/layer.yaml": manifest });
  expect(catalog).toBeUndefined();
  expect(problems.filter(({ line }) => line === 2)).toMatchObject([
    { message: expect.stringContaining("release") },
  ]);
});
