import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cloudConfig, folderOf } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { bootseal } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { template } from "../support/syntax-cases.ts";

const BASHISM = "#!/bin/sh\nls\nlist=(a b)\n";
const layer = (name, match, content) => ({
  [`${name}/layer.yaml`]: `match: { ${match} }`,
  [`${name}/file`]: content,
});

async function check(files, options = {}) {
  const { stdout } = await bootseal(["check", await folderOf(files), "--json"], options);
  const { problems, validators } = JSON.parse(stdout);
  return {
    problems: problems.map(
      (it) => `${it.file}:${it.line} ${it.severity} ${it.message.split(":")[0]}`,
    ),
    statuses: Object.fromEntries(validators.map(({ name, status }) => [name, status])),
  };
}

test("/bin/sh is judged as the shell that the layer's systems have", async () => {
  const { problems } = await check({
    ...layer("any", "", BASHISM),
    ...layer("bash", "os: debian", BASHISM.replace("sh", "bash")),
    ...layer("commands", "os: ubuntu", cloudConfig("runcmd:\n- ls\n- cat <(ls)")),
    ...layer("debian", "os: debian", BASHISM),
    ...layer("hands-over", "os: debian", BASHISM.replace("ls", '[ "$BASH" ] || exec bash "$0"')),
    ...layer("payload", "os: debian", "#!/bin/sh\nexit\n)("),
    ...layer("rhel", "os: rhel", BASHISM),
    ...layer("subtle", "", '#!/bin/bash\nls\necho ("a"\n'),
  });
  expect(problems).toEqual([
    "any/file:3 warning dash -n",
    "commands/file:4 error dash -n",
    "debian/file:3 error dash -n",
    "subtle/file:3 error bash -n",
  ]);
});

test("no script is run, and each of many is judged alone", async () => {
  const folder = await scratchFolder("ran");
  const layers = Array.from({ length: 60 }, (_, n) =>
    layer(`l${n}`, "os: debian", `#!/bin/sh\n: $(rmdir ${folder}) ${n}\n${n === 47 ? "a=()" : ""}`),
  );
  expect((await check(Object.assign({}, ...layers))).problems).toEqual([
    "l47/file:3 error dash -n",
  ]);
  expect(existsSync(folder)).toBe(true);
});

test("check says what it could not check, and still finds what needs no tool", async () => {
  const stubs = await scratchFolder("stubs");
  await writeFiles(stubs, { bash: { content: "#!/bin/sh\necho no WSL; exit 1", mode: 0o755 } });
  const files = { ...layer("a", "", BASHISM), ...layer("b", "", "#!/usr/bin/perl\n(") };
  expect((await check(files, { env: { PATH: "" } })).statuses).toMatchObject({
    "dash -n": "not installed",
    "syntax of scripts in other languages": "no checker",
  });
  expect(await check(files, { env: { PATH: stubs } })).toMatchObject({
    problems: [],
    statuses: { "bash -n": "failed: no WSL" },
  });
  const broken = {
    ...layer("a", "", "#!/bin/sh\nfi"),
    ...layer("b", "", template("#!/bin/sh\n{{")),
  };
  expect((await check(broken, { env: { PATH: "" } })).problems).toHaveLength(2);
});

test("publish and serve refuse what an installed shell does", async () => {
  const folder = await folderOf(layer("a", "os: debian", BASHISM));
  const state = join(await scratchFolder("state"), "state");
  for (const args of [
    ["publish", folder],
    ["serve", "--catalog", folder, "--port", "0", "--state", state],
  ]) {
    const { code, stderr } = await bootseal(args);
    expect([code, stderr]).toEqual([1, expect.stringContaining("a/file:3: error: dash -n")]);
  }
});

test("publish has the shell read every row of a table", async () => {
  const rows = Array.from(
    { length: 30 },
    (_, n) => `  r${n}: { word: ${n === 27 ? "a-b" : `w${n}`} }`,
  );
  const folder = await folderOf({
    "values.yaml": `region:\n${rows.join("\n")}\n`,
    "a/layer.yaml": "each: region\nmatch: { os: debian }",
    "a/file": `#!/bin/sh\nls\n\${{ word }}() { ls; }\n`,
  });
  expect((await bootseal(["publish", folder])).stderr).toContain(
    "a/file:3: error: for region r27: dash -n",
  );
});

test("a quote that one script leaves open is not closed by the next", async () => {
  const script = (n) => `#!/bin/sh\necho $'it\\'s ${n}'\n`;
  const { problems } = await check({
    ...layer("a", "os: debian", script(1)),
    ...layer("b", "os: debian", script(2)),
  });
  expect(problems).toEqual(["a/file:2 error dash -n", "b/file:2 error dash -n"]);
});
