import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { cloudConfig, ignition } from "../support/catalog.ts";
import { check, compile } from "../support/check.ts";
import { PASSWORD_HASH } from "../support/ssh-keys.ts";

const PRIVATE_KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n";
const ignitionFile = (fields) => ignition({ storage: { files: [{ path: "/a", ...fields }] } });
const REMOTE = {
  source: "https://example.com/a",
  verification: { hash: `sha256-${"0".repeat(64)}` },
};
const template = (text) => `## template: jinja\n${text}\n`;

async function problemsOf(name, content, manifest = "") {
  const { problems } = await check({ "a/layer.yaml": manifest, [`a/${name}`]: content });
  for (const { file, fix } of problems) expect([file, fix.length > 0]).toEqual([`a/${name}`, true]);
  return problems.map(
    ({ severity, line, message, fix }) => `${severity} ${line}: ${message}; ${fix}`,
  );
}

describe("reports the line, the cause and the fix for", () => {
  test.each([
    ["a YAML error", cloudConfig("ntp:\n\tenabled: true"), /^error 3: invalid YAML/],
    [
      "a duplicate key",
      cloudConfig("runcmd: []\nntp: {}\n'runcmd': []"),
      /^error 4: duplicate key "runcmd"/,
    ],
    ["a second document", cloudConfig("ntp: {}\n---\napt: {}"), /^error 4: a second YAML document/],
    ["a misspelt key", cloudConfig("write-files: []"), /^error 2: .*did you mean "write_files"/],
    [
      "a misspelt key of a module",
      cloudConfig("ntp:\n  server: [a]"),
      /^error 3: .*did you mean "servers"/,
    ],
    ["two swapped letters", cloudConfig("npt: {}"), /^error 2: .*did you mean "ntp"/],
    ["a short key of the provider's own", cloudConfig("kept: 1"), /^warning 2: unknown key "kept"/],
    [
      "a key that resembles none",
      cloudConfig("acme_agent: 1"),
      /^warning 2: unknown key "acme_agent"/,
    ],
    [
      "a decimal mode",
      cloudConfig("write_files:\n- path: /a\n  permissions: 644"),
      /^error 4: .*would give 01204/,
    ],
    ["a file with no path", cloudConfig("write_files: [{ content: a }]"), /^error 2: .*no path/],
    ["merge_how", cloudConfig("merge_how: list(append)"), /^error 2: a layer cannot set merge_how/],
    ["a step that is no list", cloudConfig("runcmd: ls"), /^error 2: runcmd must be a list/],
    ["an empty step", cloudConfig("runcmd:"), /^warning 2: an empty runcmd discards/],
    ["a command that is a map", cloudConfig("runcmd:\n- echo a: b"), /^error 3: .*in quotes/],
    [
      "a word that YAML would change",
      cloudConfig("bootcmd: [[chmod, 0644, /a]]"),
      /^error 2: .*in quotes/,
    ],
    [
      "a date that PyYAML fails on",
      cloudConfig("final_message: 2024-02-30"),
      /^error 2: .*drop the whole document/,
    ],
    ["a bare equals sign", cloudConfig("final_message: ="), /^error 2: .*drop the whole document/],
    ["an unknown tag", cloudConfig("final_message: !Ref x"), /^error 2: a leading ! is a tag/],
    [
      "a reboot in runcmd",
      cloudConfig("runcmd:\n- ls\n- [systemctl, reboot]"),
      /^warning 4: a reboot .*power_state/,
    ],
    [
      "a reboot in a script",
      "#!/bin/sh\n# reboot\ntest -e /a && /sbin/reboot\n",
      /^warning 3: a reboot/,
    ],
    ["an unknown kind of file", "# cloud-config\n", /^error 1: this is not a kind of file/],
    ["an archive", "#cloud-config-archive\n[]", /^error 1: this is not a kind of file/],
    ["UTF-16", Buffer.from("\ufeff#!/bin/sh\n", "utf16le"), /^error 1: .*not UTF-8/],
    [
      "a template that sets a step",
      template("#cloud-config\nntp: {}\nruncmd: [ls]"),
      /^error 4: .*overridable/,
    ],
    [
      "a step that a statement trims to the top level",
      template("#cloud-config\nntp: {}\n{% if a -%}\n  runcmd: [ls]\n{% endif %}"),
      /^error 5: .*overridable/,
    ],
    [
      "a misspelt key in a template",
      template("#cloud-config\nntp:\n  server: [{{ a }}]"),
      /^error 4: .*"servers"/,
    ],
    ["a bracket left open", cloudConfig("packages: [a,\nb"), /close the bracket/],
    ["a template of no kind", template("ntp: {}"), /^error 1: .*does not say what it renders/],
  ])("%s", async (_, content, expected) => {
    expect(await problemsOf("file", content)).toEqual([expect.stringMatching(expected)]);
  });

  test.each([
    ["mtach: {}", /^error 1: .*did you mean "match"/],
    ["match:\n  OS: a", /^error 2: .*did you mean "os"/],
    ['match:\n  release: ">=26 <22"', /^error 2: no release can match/],
    ["match: { release: 9.x }", /^error 1: "9.x" is not a release/],
    ["match: { os: [] }", /^error 1: nothing can match/],
    ["match:\n  os:", /^error 2: a value is missing/],
    ["match:\n  os: ubuntu, debian", /^error 2: no image has the os/],
    ["match: { labels: { a: x, A: y } }", /^error 1: the label "A" is repeated/],
    ["match: { labels: { __proto__: x } }", /^error 1: .*no label name/],
    ["match: ubuntu", /^error 1: match must be a map/],
    ["private: ture", /^error 1: private must be true or false/],
    ["replace: [ntp.server]", /^warning 1: replace has no effect/],
  ])("%j in layer.yaml", async (content, expected) => {
    expect(await problemsOf("layer.yaml", content)).toEqual([expect.stringMatching(expected)]);
  });
});

test.each([
  ["a.sh", `#!/bin/sh\ncat <<END\n${PRIVATE_KEY}END`],
  ["a.sh", "#!/bin/sh\necho root:hunter2 | chpasswd"],
  ["a.sh", '#!/bin/sh\nchpasswd <<< "root:hunter2"'],
  ["a.sh", "#!/bin/sh\nchpasswd <<END\nroot:hunter2\nEND"],
  ["a.sh", "#!/bin/sh\necho hunter2 | passwd --stdin root"],
  ["a.yaml", template("#cloud-config\nubuntu_pro:\n  enable: [{{ a }}]\n  token: hunter2")],
  [
    "a.ign",
    ignition({
      storage: { luks: [{ name: "a", device: "/dev/a", keyFile: { source: "data:,hunter2" } }] },
    }),
  ],
  [
    "a.ign",
    ignitionFile({
      append: [{ ...REMOTE, httpHeaders: [{ name: "Authorization", value: "hunter2" }] }],
    }),
  ],
  ["a.sh", "#!/bin/sh\nsubscription-manager register --activationkey=hunter2"],
  ["a.yaml", cloudConfig("password: hunter2")],
  ["a.yaml", cloudConfig("chpasswd: { list: 'root:hunter2' }")],
  ["a.yaml", cloudConfig(`users: [{ name: a, passwd: "${PASSWORD_HASH}" }]`)],
  ["a.yaml", cloudConfig("ubuntu_pro: { token: hunter2 }")],
  ["a.yaml", cloudConfig("apt: { proxy: 'http://me:hunter2@proxy.example.com' }")],
  [
    "a.yaml",
    cloudConfig(`write_files: [{ path: /a, encoding: b64, content: ${btoa(PRIVATE_KEY)} }]`),
  ],
  ["a.yaml", template("#cloud-config\nubuntu_pro:\n  token: hunter2")],
  ["a.ign", ignition({ passwd: { users: [{ name: "core", passwordHash: "hunter2" }] } })],
  ["a.ign", ignitionFile({ contents: { source: `data:,${encodeURIComponent(PRIVATE_KEY)}` } })],
  [
    "a.ign",
    ignitionFile({
      append: [
        { compression: "gzip", source: `data:;base64,${gzipSync(PRIVATE_KEY).toString("base64")}` },
      ],
    }),
  ],
])("a secret in %s fails only a public layer, and is not repeated: %j", async (name, content) => {
  const problems = await problemsOf(name, content);
  expect(problems).toEqual([
    expect.stringMatching(/^error \d: this public layer holds .*private: true/),
  ]);
  expect(problems[0]).not.toContain("hunter2");
  expect(await problemsOf(name, content, "private: true")).toEqual([]);
});

test.each([
  [
    "a.yaml",
    cloudConfig(
      "chpasswd: { users: [{ name: a, type: RANDOM }] }\nusers: [{ name: a, passwd: '*' }]",
    ),
  ],
  [
    "a.yaml",
    cloudConfig(
      "runcmd: [echo reboot, test -e /run/reboot-required, [sleep, 5]]\npower_state: { mode: reboot }",
    ),
  ],
  [
    "a.yaml",
    cloudConfig("write_files: [{ path: /a, permissions: 0644 }, { path: /b, permissions: '644' }]"),
  ],
  ["a.yaml", template("#cloud-config\nrsyslog:\n  packages: [rsyslog]")],
  ["a.yaml", template("#cloud-config\n{% if a -%}\nrsyslog:\n  packages: [rsyslog]\n{% endif %}")],
  ["a.sh", '#!/bin/sh\necho "root:$PASSWORD" | chpasswd\ncurl "https://me:$TOKEN@example.com"'],
  ["a.yaml", `---\n${cloudConfig("ntp: {}")}`],
  [
    "a.sh",
    `#!/bin/sh\nprintf "http://%s:%s@a"\n# http://user:password@a\necho "root:*" | chpasswd -e\necho "pro attach returned"`,
  ],
  [
    "a.yaml",
    cloudConfig("users: [{ name: a, primary-group: a }]\nvendor_data2: { enabled: false }"),
  ],
  ["a.yaml", cloudConfig("users: { nate: { shell: /bin/sh } }")],
  [
    "a.yaml",
    template("{# two\nlines #}\n#cloud-config\npassword: {{ ds.meta_data.a }}\n{{ key }}: 1"),
  ],
  ["README.MD", "anything"],
  [".hidden", "\0"],
])("%s raises no false alarm: %j", async (name, content) => {
  expect(await problemsOf(name, content)).toEqual([]);
});

test("a problem after an under-indented bracket keeps its line", async () => {
  const config = cloudConfig("packages: [\na,\nb\n]\nruncmds: [[apt-key, add, -]]\nntp: {}");
  expect(await problemsOf("a.yaml", config)).toEqual([
    expect.stringMatching(/^error 6: unknown key "runcmds"/),
  ]);
});

test("every problem of every file is reported at once", async () => {
  const { catalog, problems } = await check({
    "stray.yaml": "",
    "images.yaml": "- { name: a, os: b, ids: [x] }\n- { name: c, ids: [X] }",
    "a/layer.yaml": "privat: true\nmatch: { release: '<0' }",
    "a/one.yaml": cloudConfig("runcmds: []\nmerge_type: x"),
    "a/deep/two.sh": "#!/bin/sh",
    "b/three.ign": "{}",
  });
  expect(catalog).toBeUndefined();
  expect(problems.map(({ file, line }) => `${file}:${line}`).sort()).toEqual([
    "a/deep/two.sh:1",
    "a/layer.yaml:1",
    "a/layer.yaml:2",
    "a/one.yaml:2",
    "a/one.yaml:3",
    "b/layer.yaml:1",
    "b/three.ign:1",
    "images.yaml:2",
    "images.yaml:2",
    "stray.yaml:1",
  ]);
});

test("files saved on Windows, or with blank lines on top, compile to the same catalog", async () => {
  const files = {
    "images.yaml": "- name: a\n  os: b\n",
    "a/layer.yaml": "match:\n  os: b\n",
    "a/a.yaml": cloudConfig("write_files:\n- path: /a\n  content: |\n    one\n    two"),
    "a/b.sh": "#!/bin/sh\necho a\n",
    "a/c.sh": "#cloud-boothook\n#!/bin/sh\necho a\n",
    "a/d.yaml": template("#cloud-config\nntp: {}"),
  };
  const saved = Object.entries(files).map(([path, text]) => [
    path,
    Buffer.from(`\ufeff\n${text}`.replaceAll("\n", "\r\n")),
  ]);
  expect(await compile(Object.fromEntries(saved))).toEqual(await compile(files));
});
