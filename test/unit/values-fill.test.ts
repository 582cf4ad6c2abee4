// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is the syntax of a placeholder.
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { toYaml } from "../../shared/yaml/value.ts";
import { cloudConfig, ignition, unit } from "../support/catalog.ts";
import { check, compile } from "../support/check.ts";

const template = (text) => `## template: jinja\n#cloud-config\n${text}\n`;
const fileWith = (source, path = "/etc/a") =>
  ignition({ storage: { files: [{ path, contents: { source } }] } });
const nameFor = (text) => (text.startsWith("{") ? "a.ign" : "a");

/** `values` is the YAML of the one row. */
const catalogOf = (text, values) => ({
  "values.yaml": `region:\n  eu: ${values}\n`,
  "a/layer.yaml": "each: region\nprivate: true",
  [`a/${nameFor(text)}`]: text,
});
const filled = async (text, values) =>
  (await compile(catalogOf(text, values))).layers[0].files[0].content;
const config = async (yaml, values) =>
  load(toYaml(JSON.parse(await filled(cloudConfig(yaml), values))));
const errorsOf = async (text, values) =>
  (await check(catalogOf(text, values))).problems
    .filter(({ severity }) => severity === "error")
    .map(({ line, message, fix }) => `${line}: ${message}; ${fix}`);

describe("in YAML", () => {
  test.each([
    ['"${{ v }}"', "[a, b]", ["a", "b"]],
    ["${{v}}", "{ a: { b: 1 } }", { a: { b: 1 } }],
    ["[${{ v }}, '${{ V }}']", "5", [5, 5]],
    ["${{ v }}", "True", true],
    ["${{ v }}", "null", null],
    ["${{ v }}", "-0.5", -0.5],
    ["${{ v }}", '"no"', "no"],
    ["${{ v }}", '"010"', "010"],
    ["${{ v }}", '""', ""],
    ["!!str ${{ v }}", "22.10", "22.10"],
    ["rack ${{ v }}", "010", "rack 010"],
    ["${{ v }}.${{ v }}", "1", "1.1"],
    ["in-${{ v }}", "no", "in-no"],
    ["{ repo-${{ v }}: ${{ region }} }", "a", { "repo-a": "eu" }],
    ["$${{ v }} ${{ v }}", "a", "${{ v }} a"],
    ["x ${{ v }}", '"${{ v }}"', "x ${{ v }}"],
    ["x ${{ v }} # ${{ unknown }}", '"$& y"', "x $& y"],
    ['"data:,{{ a }}"', "a", "data:,{{ a }}"],
    ["[&x '${{ v }}', *x]", "[1]", [[1], [1]]],
    ["|  # note\n  a ${{ v }}\n  $${{\n", '"b: c"', "a b: c\n${{\n"],
    ["|\n  a ${{ v }}\n", '"b\\nruncmd: [x]"', "a b\nruncmd: [x]\n"],
    [">-\n  ${{ v }}\n", "[1]", [1]],
  ])("%j with %s", async (written, value, expected) => {
    const yaml = `output_of_mine: ${written}\ntimezone: UTC`;
    expect(await config(yaml, `{ v: ${value} }`)).toEqual({
      output_of_mine: expected,
      timezone: "UTC",
    });
  });

  test("no text changes the structure, in any kind of string", async () => {
    const piece = fc.constantFrom(
      ..."\n\r\t \"'\\#:-,[]{}&*!|>%$aé\u0085\u2028\0",
      "---",
      "{{",
      "😀",
    );
    const styles = [
      ["<${{ v }}", "<", ""],
      ["'${{ v }}\n  z'", "", " z"],
      ['"${{ v }}"', "", ""],
      ["|\n  ${{ v }}\n  z", "", "\nz\n"],
      ["|\n  y\n  ${{ v }}", "y\n", "\n"],
      [">\n  y\n  ${{ v }}\n  z", "y ", " z\n"],
    ];
    const holds = fc.asyncProperty(
      fc.string({ unit: piece }),
      fc.constantFrom(...styles),
      async (text, [written, before, after]) => {
        const value = JSON.stringify(text).replace(/[\u0085\u2028]/g, (it) =>
          it === "\u0085" ? "\\N" : "\\L",
        );
        expect(await config(`final_message: ${written}\nlocale: C`, `{ v: ${value} }`)).toEqual({
          final_message: before + text + after,
          locale: "C",
        });
      },
    );
    await fc.assert(holds, { seed: 1, numRuns: 1500 });
  });

  test.each(["${{ data }}", "|\n  ${{ data }}"])(
    "a binary, written %j, is filled",
    async (written) => {
      const text = await filled(
        cloudConfig(`random_seed: \n data: !!binary ${written}`),
        "{ data: QQ== }",
      );
      expect(JSON.parse(text).random_seed.data).toBe('!!binary "QQ=="');
    },
  );

  test("a problem keeps its line, after strings that shrink and grow", async () => {
    const yaml = 'locale: "a\n  ${{ v }}\n  b"\nfinal_message: |\n  ${{ v }}\n\n  b\nruncmds: []';
    expect(await errorsOf(cloudConfig(yaml), '{ v: "1\\n2\\n3\\n4" }')).toEqual([
      expect.stringMatching(/^9: for region eu: unknown key "runcmds"/),
    ]);
  });
});

describe("in an Ignition config", () => {
  test("a whole string takes its value's type, and the rest of the text stays", async () => {
    const text = (mode, path) =>
      `{ "ignition": { "version": "3.0.0" },\n  "storage": { "files": [{ "mode": ${mode}, "path": ${path} }] } }`;
    expect(
      await filled(text('"${{ mode }}"', '"/${{ name }}"'), `{ mode: 420, name: 'a"b' }`),
    ).toBe(text("420", '"/a\\"b"'));
  });

  test.each([
    ["data:,a=${{ v }}%0A", "a=b c/%é\n"],
    ["data:text/plain;charset=utf-8,${{v}}", "b c/%é"],
    [`data:,${encodeURIComponent("a ${{ v }} $${{ v }}")}`, "a b c/%é ${{ v }}"],
    ["data:,$${{ v }}", "${{ v }}"],
  ])("%s is filled", async (url, expected) => {
    const { source } = JSON.parse(await filled(fileWith(url), "{ v: b c/%é }")).storage.files[0]
      .contents;
    expect(await (await fetch(source)).text()).toBe(expected);
  });

  test.each([
    [{ mode: "BARE" }, "a placeholder must be inside a string"],
    [
      {
        contents: { source: "data:,${{ v }}", verification: { hash: `sha256-${"0".repeat(64)}` } },
      },
      "differs from row to row",
    ],
  ])("%j is refused", async (fields, expected) => {
    const text = ignition({ storage: { files: [{ path: "/a", ...fields }] } });
    expect(await errorsOf(text.replace('"BARE"', "${{ v }}"), "{ v: 420 }")).toEqual([
      expect.stringContaining(expected),
    ]);
  });

  test.each([Buffer.from("a ${{ v }}"), gzipSync("a ${{ v }}")])(
    "a placeholder inside base64 is refused",
    async (bytes) => {
      expect(
        await errorsOf(fileWith(`data:;base64,${bytes.toString("base64")}`), "{ v: b }"),
      ).toEqual([expect.stringContaining('"v" is inside base64')]);
    },
  );
});

describe("in a jinja template", () => {
  test.each([
    ['ntp: { servers: "${{ v }}" }', "[a, b]", 'ntp: { servers: ["a", "b"] }'],
    ["fqdn: {{ v1.id }}.${{ v }}", "a.example.com", "fqdn: {{ v1.id }}.a.example.com"],
    ["locale: a ${{ v }}", '"{{ b }}"', 'locale: "a \\u007b{ b }}"'],
    ["locale: $${{ v1.id }}", "a", "locale: ${{ v1.id }}"],
    ['{% if a == "${{ v }}" %}{% endif %}', "b", '{% if a == "b" %}{% endif %}'],
  ])("%s with %s", async (written, value, expected) => {
    expect(await filled(template(written), `{ v: ${value} }`)).toBe(template(expected));
  });

  describe.each([template, (text) => `## template: jinja\n#!/bin/sh\n${text}\n`])(
    "a tag",
    (file) => {
      const condition = (value) => file(`{% if v1.region == ${value} %}{% endif %}`);

      test.each(["eu1", "eu-west", '"5"'])("does not read %s as code", async (value) => {
        expect(await errorsOf(condition("${{ v }}"), `{ v: ${value} }`)).toEqual([
          expect.stringMatching(/^3: .*would be read as code.*put quotes around/),
        ]);
        expect(await errorsOf(condition("'${{ v }}'"), `{ v: ${value} }`)).toEqual([]);
      });

      test.each(["5", "true"])("takes %s bare", async (value) => {
        expect(await filled(condition("${{ v }}"), `{ v: ${value} }`)).toBe(condition(value));
      });
    },
  );

  test("a value cannot start a tag in a script", async () => {
    const script = "## template: jinja\n#!/bin/sh\necho {${{ v }}}\n";
    expect(await errorsOf(script, '{ v: "%print+v1.region%" }')).toEqual([
      expect.stringContaining("would start a jinja tag"),
    ]);
  });

  test.each([
    ["fqdn: {{ v1.id }}.${{ v }}", '"a: b"'],
    ["fqdn: {{ v1.id }}.${{ v }}", '"{{ b }}"'],
    ["locale: {% if a %}${{ v }}{% else %}b{% endif %}", '"no"'],
  ])("%s refuses %s", async (written, value) => {
    expect(await errorsOf(template(written), `{ v: ${value} }`)).toEqual([
      expect.stringMatching(/^3: .*could change what this template renders to/),
    ]);
  });
});

describe("a shell", () => {
  const written = (path, content) =>
    cloudConfig(`write_files: ${JSON.stringify([{ path, content }])}`);

  test.each([
    "#!/bin/sh\necho ${{ v }}\n",
    "#cloud-boothook\necho '${{ v }}'\n",
    "## template: jinja\n#!/bin/sh\necho ${{ v }}\n",
    cloudConfig('runcmd: ["echo ${{ v }}"]'),
    cloudConfig('bootcmd: ["${{ v }}"]'),
    cloudConfig('runcmd: "${{ list }}"'),
    cloudConfig('runcmd: [[sudo, /bin/bash, -ec, "echo ${{ v }}"]]'),
    cloudConfig('runcmd: [[bash, -c, -o, errexit, "echo ${{ v }}"]]'),
    cloudConfig('runcmd: [[su, "-cecho ${{ v }}"]]'),
    cloudConfig('runcmd: [[sg, docker, "echo ${{ v }}"]]'),
    cloudConfig('runcmd: [[trap, "echo ${{ v }}", EXIT]]'),
    cloudConfig("runcmd: [[ruby, -e, \"puts '${{ v }}'\"]]"),
    cloudConfig('ansible: { galaxy: { actions: [[sh, -c, "echo ${{ v }}"]] } }'),
    cloudConfig('fs_setup: [{ device: /dev/a, cmd: "mkfs -L %(label)s", label: "${{ v }}" }]'),
    written("/etc/network/interfaces.d/a", "iface a inet dhcp\n  up ip route add ${{ v }}"),
    written("/etc/modprobe.d/a.conf", "install a /bin/echo ${{ v }}"),
    written("/etc/wireguard/a.conf", "postup = echo ${{ v }}"),
    written("/etc/conf.d/a", "A=${{ v }}"),
    written("etc//default/a", "A=${{ v }}"),
    written("/root/.bash_aliases", "A=${{ v }}"),
    cloudConfig('final_message: &a "echo ${{ v }}"\nruncmd: [*a]'),
    cloudConfig('snap: { commands: { 0: "snap install ${{ v }}" } }'),
    cloudConfig('power_state: { mode: halt, condition: "test ${{ v }}" }'),
    written("/a", "#!/bin/sh\necho ${{ v }}"),
    written("/etc/default/a", "A=${{ v }}"),
    written("/etc/cron.d/a", "* * * * * root echo ${{ v }}"),
    written("/a.service", "[Service]\nExecStart=/bin/a \\\n  ${{ v }}"),
    fileWith("data:,%23!/bin/sh%0Aecho%20${{ v }}"),
    fileWith("data:,A=${{ v }}", "/etc/profile.d/a.sh"),
    ignition(unit("a.service", { contents: "[Service]\nExecStart=/bin/a ${{ v }}\n[Install]\n" })),
  ])("reads %j, so only a plain word goes there", async (text) => {
    const row = (value) => `{ v: &v ${JSON.stringify(value)}, list: [*v] }`;
    expect(await filled(text, row("https://a.example.com:80/zürich"))).toContain("a.example.com");
    for (const value of [
      "a b",
      "a;b",
      "$(b)",
      "`b`",
      "a'b",
      'a"b',
      "a\nb",
      "*",
      "~",
      "a&b",
      "a\\",
      "",
    ])
      expect(await errorsOf(text, row(value))).toEqual([
        expect.stringMatching(
          /for region eu: the value "\w+" would mean something to the shell.*values.yaml:2/,
        ),
      ]);
  });

  test.each([
    cloudConfig('runcmd: [[echo, "${{ v }}"]]'),
    cloudConfig('runcmd: [[sh, -c, \'echo "$1"\', sh, "${{ v }}"]]'),
    cloudConfig('final_message: "${{ v }}"'),
    cloudConfig('fs_setup: [{ device: /dev/a, filesystem: ext4, label: "${{ v }}" }]'),
    written("/etc/motd", "Welcome to ${{ v }}"),
    written("/a.service", "[Unit]\nDescription=${{ v }}\n[Service]\nExecStart=/bin/a"),
  ])("does not read the value in %j", async (text) => {
    expect(await filled(text, `{ v: "it's; here" }`)).toContain("it's; here");
  });
});

test.each([
  [
    "locale: ${{ v }}",
    "no",
    /^2: .*"v" is not read by YAML as it is written; at values.yaml:2, put it in quotes/,
  ],
  ["locale: ${{ v }}", "010", /is not read by YAML as it is written/],
  ["packages: ${{ v }}", "[22.10]", /is not read by YAML as it is written/],
  ["locale: data:,${{ v }}", '"\\ud800"', /half of a surrogate pair/],
  ["locale: a ${{ v }}", "[a]", /"v" is a list, which cannot be part of a text/],
  ["locale: ${{ v }}", "", /the row has no value "v"; add it to the row at values.yaml:2/],
  ["locale: |\n  a\n  ${{ regoin }}", "a", /^4: .*did you mean "region"/],
  ["locale: ${{ v | upper }}", "a", /this is not a placeholder/],
  ["locale: a ${{ v", "a", /this is not a placeholder/],
  ["locale: [", "a", /invalid YAML/],
  ["runcmd: ${{ v }}", "ls", /for region eu: runcmd must be a list/],
  ["ntp: ${{ v }}", "{ server: [a] }", /did you mean "servers"/],
  ["apt: { sources: { a: {}, ${{ v }}: {} } }", "a", /duplicate key/],
])("%j with %j is refused", async (yaml, value, expected) => {
  expect(await errorsOf(cloudConfig(yaml), `{ v: ${value} }`)).toEqual([
    expect.stringMatching(expected),
  ]);
});
