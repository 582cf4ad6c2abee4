import { cp } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cloudConfig, ignition, unit } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { ROOT } from "../support/process.ts";
import { template } from "../support/syntax-cases.ts";
import { createJail, RELEASES } from "./support/cloud-init.ts";
import { ignitionValidatePath } from "./support/ignition.ts";

describe.each(RELEASES)("with the validators of Debian %s", (release) => {
  // The CLI runs in the jail, where cloud-init is installed.
  async function check(prepare) {
    const jail = await createJail({ release });
    const at = (path) => join(jail.root, path);
    await cp(process.execPath, at("opt/node"));
    await cp(await ignitionValidatePath(), at("opt/bin/ignition-validate"), { dereference: true });
    await cp(join(ROOT, "dist/cli"), at("opt/cli"), { recursive: true });
    await writeFiles(at("opt"), { "package.json": '{ "type": "module" }' });
    await prepare(at("catalog"));
    const { code, stdout, stderr } = await jail.run([
      "sh",
      "-c",
      "PATH=$PATH:/opt/bin /opt/node /opt/cli/bootseal.js check /catalog --json",
    ]);
    expect(stderr).toBe("");
    return { code, ...JSON.parse(stdout) };
  }

  test("the starter catalog passes them", async () => {
    const { code, problems, validators } = await check((folder) =>
      cp(join(ROOT, "infra/catalog"), folder, { recursive: true }),
    );
    const idle = validators.filter(({ status }) => status !== "ran").map(({ name }) => name);
    expect([code, problems, idle]).toEqual([0, [], []]);
  });

  test("they check a layer that uses `each` after it is filled in, once for each shape of values", async () => {
    const files = {
      "values.yaml": "region: { a: { ntp: [a] }, b: { ntp: [b, c] }, c: { ntp: 5 } }",
      "a/layer.yaml": "each: region",
      // biome-ignore lint/suspicious/noTemplateCurlyInString: this is the syntax of a placeholder.
      "a/a.yaml": cloudConfig("timezone: UTC\nntp: { servers: ${{ ntp }} }"),
    };
    const { problems, validators } = await check((folder) => writeFiles(folder, files));
    expect(problems).toMatchObject([{ file: "a/a.yaml", line: 3, severity: "error", rows: ["c"] }]);
    expect(validators[0]).toMatchObject({ status: "ran", files: 2 });
  });

  test("their findings are reported by file and line", async () => {
    const files = {
      "a/layer.yaml": "",
      "a/bad.yaml": cloudConfig("timezone: UTC\nntp: { servers: 5 }"),
      "a/bad.ign": ignition(unit("a.service", { contents: "[Unit]" })).replace(
        '"units"',
        '\n"units"',
      ),
      "a/old.yaml": cloudConfig("apt_preserve_sources_list: true"),
      "a/template.yaml": template("#cloud-config\nfqdn: {{ a | b64decode }}"),
      "a/unparsed.yaml": `\n${template("#cloud-config\nfqdn: {{ a b }}")}`,
      "a/empty.yaml": "\ufeff\r\n#Cloud-Config\r\n# Nothing yet.\r\n",
    };
    const { code, problems } = await check((folder) => writeFiles(folder, files));
    expect(code).toBe(1);
    expect(problems).toMatchObject([
      {
        file: "a/bad.ign",
        line: 2,
        severity: "warning",
        message: expect.stringContaining("no install section"),
      },
      {
        file: "a/bad.yaml",
        line: 3,
        severity: "error",
        message: expect.stringContaining("ntp.servers"),
      },
      { file: "a/template.yaml", line: 3, severity: "warning" },
      { file: "a/unparsed.yaml", line: 4, severity: "error" },
    ]);
  });
});
