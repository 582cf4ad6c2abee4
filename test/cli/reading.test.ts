import { join } from "node:path";
import { expect, test } from "vitest";
import { describeArchive } from "../../shared/provisioners/cloud-init/describe-archive.ts";
import { cloudConfig, folderOf, ignition, unit } from "../support/catalog.ts";
import { codeBlock } from "../support/docs.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { writeFiles } from "../support/files.ts";
import { layer } from "../support/layer.ts";
import { bootseal, CLI, ROOT, run, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

const STEERING = "\x1b[2J\x9b\u202e\u2028##[error]";
const CATALOG = {
  "values.yaml": "region: { eu: { zone: CET } }",
  ...layer(
    "10-all",
    "match: { os: debian }",
    `timezone: UTC
runcmd: ["one\\ntwo\\n", [three, "4"]]
packages: [curl]
bootcmd: [early]
write_files: [{ path: /late, defer: true }, { path: /early, permissions: 0644 }]`,
  ),
  "10-all/a.sh": "#!/bin/sh\n\ntrue\n",
  "10-all/b.sh": "## template: jinja\n#cloud-boothook\necho {{ v1.region }}\n",
  "10-all/c.yaml": "## template: jinja\n#cloud-config\nfqdn: {{ v1.region }}\n",
  "10-all/d.ign": ignition(unit("a.service")),
  ...layer("20-region", "each: region\nmatch: { os: debian }", `timezone: \${{ zone }}`),
  ...layer("30-arm", "match: { os: debian, arch: arm64 }", "locale: C"),
  ...layer("40-login", "private: true\nmatch: { os: debian }", "password: hunter2"),
  "50-odd/layer.yaml": "match: { os: odd, variant: odd }",
  "50-odd/a.sh": `#!/usr/bin/python3\n# ${STEERING}\n::error::\nstep runcmd\n`,
  "50-odd/b.yaml": cloudConfig('final_message: "a\\n\\u202eb\\e[2J"'),
};
const PARTS = `cloud-config settings
  | timezone: UTC

template 10-all_c.yaml
  | ## template: jinja
  | #cloud-config
  | fqdn: {{ v1.region }}

boothook 10-all_b.sh
  | ## template: jinja
  | #cloud-boothook
  | echo {{ v1.region }}

step bootcmd
  | - early

step write_files
  | - path: "/early"
  |   permissions: 0644

step packages
  | - curl

step write_files_deferred
  | - path: "/late"

script 10-all_a.sh
  | #!/bin/sh
  |
  | true

step runcmd
  | - |
  |   one
  |   two
  | - - three
  |   - "4"
`;

const folder = await folderOf(CATALOG);
const broker = await brokerForFile(CATALOG);
const local = async (command, ...args) =>
  (await bootseal([command, "--catalog", folder, ...args])).stdout;
const verify = async (query, ...args) =>
  broker.cli(["verify", "-", "--trust", broker.keys.paths.trust, "--readable", ...args], {
    input: await broker.text(`/image-data?${query}`),
  });

test("explain leads with the layers that apply, and names the others only with --all", async () => {
  const args = ["explain", "--os", "debian", "--label", "region=eu"];
  const brief = await local(...args);
  expect(brief.split("\n\n")[0]).toBe(`This image gets 2 of 5 layers
  10-all
  20-region, with the values of region eu
More could apply with --arch.
--all says why each other layer does not apply.`);
  expect(brief).not.toMatch(/30-arm|40-login|50-odd/);
  expect((await local(...args, "--all")).split("\n\n").at(-1)).toBe(`Layers that do not apply
  30-arm: arch must be aarch64, and is not given
  40-login: private: only for registered instances
  50-odd: os must be odd, and is debian
`);
  expect(await local("explain", "--os", "debian")).toContain("with --arch, --label region.");
});

test("explain --json has every layer", async () => {
  const { layers, ...rest } = JSON.parse(await local("explain", "--os", "debian", "--json"));
  expect(layers.map(({ applies }) => applies)).toEqual([true, false, false, false, false]);
  expect(Object.keys(rest)).toEqual(["settings", "templates", "steps", "ignition"]);
});

test("render and verify lay out the same parts, in the order in which they run", async () => {
  expect(await local("render", "--os", "debian", "--readable")).toBe(PARTS);
  expect((await verify("os=debian", "--os", "debian")).stdout).toBe(PARTS);
  expect((await verify("os=debian", "--os", "debian", "--format", "ignition")).stdout).toMatch(
    /^ignition 10-all\/d.ign\n {2}\| \{\n.*"name": "a.service"/s,
  );
  expect(await local("render", "--os", "other", "--readable")).toBe(
    "The vendor-data document is empty.\n",
  );
});

test("a reply that does not verify shows no part", async () => {
  expect(await verify("os=debian", "--os", "ubuntu")).toMatchObject({ code: 1, stdout: "" });
  expect(await verify("os=debian", "--os", "debian", "--json")).toMatchObject({ code: 2 });
});

test("a verified reply's text stays text", async () => {
  const { stdout } = await verify("os=odd&variant=odd", "--os", "odd", "--variant", "odd");
  expect(stdout).toMatch(/^[ -~\n]+$/);
  expect(stdout).toContain(
    "  | # <U+001B>[2J<U+009B><U+202E>\\u2028##\\u005berror]\n  | ::error::\n  | step runcmd\n",
  );
});

test("an instance's parts show its admin, and none of the handler's code", async () => {
  const put = await broker.cli([
    "instance",
    "put",
    "a",
    "--os",
    "debian",
    "--admin",
    "ada",
    "--delivery",
    "token",
  ]);
  expect(put.code, put.stderr).toBe(0);
  const { stdout } = await broker.cli(["render", "--instance", "a", "--readable"]);
  expect(stdout).toMatch(/^plan identity\n(?: {2}\|.*\n)* {2}\| +name: ada\n/m);
  expect(stdout).toContain(PARTS.slice(PARTS.indexOf("step bootcmd")));
  expect(stdout).not.toContain("cloudinit");
});

test("the scripts of an archive with no plan, as 0.1.0 stored it, are shown", () => {
  const entries = [
    { type: "text/cloud-config", filename: "bootseal-00-settings", content: "#cloud-config\n{}\n" },
    { type: "text/x-shellscript", filename: "bootseal-01-runcmd", content: "#!/bin/sh\n" },
  ];
  expect(describeArchive(`#cloud-config-archive\n${JSON.stringify(entries)}\n`)).toEqual([
    { name: "runcmd", kind: "script", text: "#!/bin/sh\n" },
  ]);
});

test("the README's first reply is laid out for a person", async () => {
  const cwd = await scratchFolder("readme");
  const serve = [...CLI, "serve", "--catalog", join(ROOT, "infra/catalog"), "--port", "0"];
  await using server = await start(serve, /Listening on (\S+)\n/, { cwd });
  const [, path, args] = /:8080(.+)' -o reply\.jws\nnpm run -s bootseal -- (.+)/.exec(
    codeBlock("README.md", "reply.jws"),
  );
  await writeFiles(cwd, { "reply.jws": await (await fetch(server.match[1] + path)).text() });
  const { code, stdout } = await run([...CLI, ...args.split(" ")], { cwd });
  expect(code).toBe(0);
  expect(stdout).toMatch(/^step write_files\n {2}\| - path: /m);
  expect(stdout).not.toContain('"filename"');
});
