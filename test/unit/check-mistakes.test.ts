import { describe, expect, test } from "vitest";
import { indexCatalog } from "../../shared/catalog/select.ts";
import { selectorFrom } from "../../shared/selector/selector.ts";
import { compile } from "../support/check.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { problemsIn } from "../support/problems.ts";
import { times } from "../support/times.ts";

const SCRIPT = "#!/bin/sh\n";
const CLEAN = { "10-a/layer.yaml": "", "10-a/a.yaml": "#cloud-config\n" };

const problemsOf = (files) => problemsIn({ ...CLEAN, ...files });
const refusedCopy = (path) => [
  expect.stringContaining(`error ${path}:1: this looks like a backup or a copy`),
];

describe("a copy", () => {
  test.each([
    ...[
      "~",
      ".~1~",
      ".old",
      ".OLD",
      ".bak2",
      ".save.1",
      ".swp",
      ".tmp",
      ".1",
      "_old",
      ".20260101",
      "-mine",
    ].map((it) => `a.yaml${it}`),
    ...[".dpkg-dist", ".ucf-old", ".rpmsave", ".pacnew", ".apk-new", ".disabled"].map(
      (it) => `b.yaml${it}`,
    ),
    ...[".orig", ".rej", "~HEAD", ".merge-left.r12", ".THIS"].map((it) => `b.yaml${it}`),
    ...[
      " copy",
      " copy 2",
      " - Copy",
      " - Copy (2)",
      " (copy)",
      " (3rd copy)",
      " - Kopie",
      " (1)",
      ".bak",
    ].map((it) => `b${it}.yaml`),
    ...["_BACKUP_123", " (Al's conflicted copy 2026-01-01)", ".sync-conflict-20260101-1-A"].map(
      (it) => `b${it}.yaml`,
    ),
    ...[" 2", "-old", "_copy", ".backup", "-2026-01-01", "のコピー"].map((it) => `a${it}.yaml`),
    "#a.yaml#",
    "Copy of a.yaml",
    "layer.yaml.old",
  ])("named %s is refused", async (name) => {
    expect(await problemsOf({ [`10-a/${name}`]: SCRIPT })).toEqual(refusedCopy(`10-a/${name}`));
  });

  test.each([
    "10-a.bak",
    "10-a.old",
    "10-a copy",
    "10-a - Copy",
    "10-a (1)",
    "10-a 2",
    "10-a_old",
    "10-a~",
  ])("of a folder, named %s, is refused", async (name) => {
    expect(await problemsOf({ [`${name}/layer.yaml`]: "" })).toEqual(refusedCopy(name));
  });

  test.each([
    "backup.sh",
    "copy.sh",
    "old.sh",
    "ssh-copy-id",
    "etcd-backup.sh",
    "disk 2.sh",
    "a.sh",
    "a.yaml.j2",
    "a-2.yaml",
    "10-a-backup",
    "10-a-2",
    "20-rhel.9",
    "20-ubuntu-22.04",
    "certs-2026-01-01.sh",
  ])("is not seen in %s", async (name) => {
    expect(await problemsOf({ [`10-a/${name}`]: SCRIPT, [`${name}/layer.yaml`]: "" })).toEqual([]);
  });
});

describe("a conflict marker", () => {
  const conflict = "<<<<<<< HEAD\n# a\n=======\n# b\n>>>>>>> topic\n";

  test.each(["10-a/b.sh", "10-a/layer.yaml", "images.yaml", "values.yaml"])(
    "in %s is refused",
    async (path) => {
      expect(await problemsOf({ [path]: `${SCRIPT}${conflict}`.replaceAll("\n", "\r\n") })).toEqual(
        [expect.stringContaining(`error ${path}:2: this line is a conflict marker`)],
      );
    },
  );

  test.each([">>>>>>> topic", "||||||| base", "======="])("%s is refused alone", async (marker) => {
    expect(await problemsOf({ "10-a/b.sh": `${SCRIPT}${marker}\n` })).toEqual([
      expect.stringContaining("conflict marker"),
    ]);
  });

  test("is not seen in a heading or a banner", async () => {
    const text = `${SCRIPT}cat <<END\nNotes\n=======\nWelcome\n=======\n<<<<<<< Hello >>>>>>>\n==========\nEND\n`;
    expect(await problemsOf({ "10-a/b.sh": text })).toEqual([]);
  });
});

test.each([
  "Thumbs.db",
  "10-a/thumbs.db",
  "10-a/Desktop.ini",
  "10-a/Icon\r",
  "__MACOSX/10-a/a.yaml",
  "10-a/a.yaml:Zone.Identifier",
  "$RECYCLE.BIN/a/b",
  "10-a/@eaDir/a.yaml/b",
  "lost+found/#12",
])("%j is ignored", async (path) => {
  expect(await compile({ ...CLEAN, [path]: Buffer.from([0xff, 0]) })).toEqual(await compile(CLEAN));
});

test.each([
  ["- { name: [a], os: b }", "name must be text"],
  ["- debian", "an image must be a map"],
  ["- { name: a, os: }", "this image has no os"],
])("the image %j has one problem", async (images, message) => {
  expect(await problemsOf({ "images.yaml": images })).toEqual([expect.stringContaining(message)]);
});

test("the broker refuses and ignores the same files", async () => {
  const broker = await inProcessBroker();
  await expect(broker.publish({ ...CLEAN, "10-a.bak/layer.yaml": "" })).rejects.toThrow(
    "backup or a copy",
  );
  expect(await broker.publish({ ...CLEAN, "Thumbs.db": "" })).toEqual(await broker.publish(CLEAN));
});

describe("a condition", () => {
  const withLabel = (value) => ({ "10-a/layer.yaml": `match:\n  labels:\n    region: ${value}` });

  test.each([
    "eu-west, eu-north",
    "eu-west|eu-north",
    "eu-west or eu-north",
    "eu-*",
    '["eu-?"]',
    "eu-[12]",
    '"!eu"',
    "/eu/",
    "“eu-west”",
    "‘eu-west’",
    "eu–west",
    "eu\u200b",
    "eu\u00a0west",
  ])("on the label %s is refused", async (value) => {
    expect(await problemsOf(withLabel(value))).toEqual([
      expect.stringMatching(/^error 10-a\/layer.yaml:3: /),
    ]);
  });

  test.each([
    "os: “ubuntu”",
    "os: ubuntu;debian",
    "arch: linux/amd64",
    "variant: core?s",
    "release: “24.04”",
    "release: 8-10",
    "release: 22.04+",
  ])("%s is refused", async (condition) => {
    expect(await problemsOf({ "10-a/layer.yaml": `match:\n  ${condition}` })).toEqual([
      expect.stringMatching(/^error 10-a\/layer.yaml:2: /),
    ]);
  });

  test.each(['"new york"', "Zürich", "'côte d’ivoire'", "ou=x", "a/b:c@d"])(
    "on the label %s passes",
    async (value) => {
      expect(await problemsOf(withLabel(value))).toEqual([]);
    },
  );

  test("with a space and no quotes is a warning, unless a table has that row", async () => {
    expect(await problemsOf(withLabel("eu-west eu-north"))).toEqual([
      expect.stringMatching(/^warning 10-a\/layer.yaml:3: .*is one value.*put the value in quotes/),
    ]);
    const values = "region: { new york: {} }";
    expect(await problemsOf({ ...withLabel("new york"), "values.yaml": values })).toEqual([]);
  });

  test("with a comma in quotes is a warning, unless a table has that row", async () => {
    const files = withLabel('"paris, texas"');
    expect(await problemsOf(files)).toEqual([expect.stringMatching(/^warning .*is one value/)]);
    expect(await problemsOf({ ...files, "values.yaml": 'region: { "paris, texas": {} }' })).toEqual(
      [],
    );
  });

  test.each([
    "18.09.1436.a7fd4310c0c",
    "v1.12.24.4315-136ee7c",
    "6.0.0.14I",
    "r151048",
    "TEMPLATE_VERSION_ID",
    "3.21.0_alpha20240807",
    "4459.0.0+nightly-20250915-2100",
    "3.1-20210101",
    "2.0~rc1",
  ])("on the release %s matches it", async (release) => {
    const { select } = indexCatalog(
      await compile({ "a/layer.yaml": `match: { release: ${release} }` }),
    );
    expect([release, "1"].map((it) => select(selectorFrom({ release: it })).length)).toEqual([
      1, 0,
    ]);
  });

  const images =
    "- { name: a, os: ubuntu, release: 24.04 }\n- { name: b, os: debian, release: 13 }";

  test.each([
    [
      "os: ubunut",
      /:2: this layer reaches no listed image.*ubunut.*the images have ubuntu, debian/,
    ],
    [
      "os: ubuntu\n  release: 24.04.1",
      /:3: this layer reaches no listed image.*the images have 24.04\)/,
    ],
    ["os: [debian, ubunut]", /:2: no listed image has the os "ubunut"; did you mean "ubuntu"/],
  ])("%j is warned of, once images are listed", async (match, expected) => {
    const files = { "10-a/layer.yaml": `match:\n  ${match}` };
    expect(await problemsOf(files)).toEqual([]);
    const problems = await problemsOf({ ...files, "images.yaml": images });
    expect(problems).toEqual([expect.stringMatching(expected)]);
    expect(problems[0]).toMatch(/^warning 10-a\/layer.yaml/);
  });

  test("of very many that reach no image, each is warned of, and the first get a hint", async () => {
    const layers = times(300, (n) => [`${n}/layer.yaml`, `match: { variant: v${n} }`]);
    const problems = await problemsOf({ ...Object.fromEntries(layers), "images.yaml": images });
    expect(problems).toHaveLength(300);
    expect(problems.filter((it) => it.includes("the images have none"))).toHaveLength(200);
  });

  test("that reaches a listed image, given labels, is not warned of", async () => {
    const match = "match: { os: [ubuntu, rocky], release: noble, labels: { region: eu } }";
    expect(await problemsOf({ "10-a/layer.yaml": match, "images.yaml": images })).toEqual([]);
  });
});
