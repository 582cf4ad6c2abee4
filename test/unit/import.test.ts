import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { layerFromVendorData } from "../../infra/cli/import-vendor-data.ts";
import { checkCatalog } from "../../shared/check/catalog.ts";
import { cloudConfig, folderOf } from "../support/catalog.ts";
import { archive, multipart, part } from "../support/vendor-data.ts";

async function imported(content) {
  using stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const { files: paths, report } = await layerFromVendorData(
    join(await folderOf({ data: content }), "data"),
  );
  const { catalog, problems } = await checkCatalog(paths);
  const files = Object.fromEntries(Array.from(paths, ([path, text]) => [path.split("/")[1], text]));
  const fails = await Promise.try(report, "catalog").then(
    () => false,
    () => true,
  );
  return { files, layer: catalog?.layers[0], problems, fails, said: stderr.mock.calls.join("") };
}

const template = (text) => `## template: jinja\n${cloudConfig(text)}`;
const script = (word) => `#!/bin/sh\necho ${word}\n`;
const raw = { "Content-Transfer-Encoding": "7bit" };

test.each([
  ["as it is", (text) => text],
  ["gzipped", gzipSync],
  ["with a byte order mark and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
])("a single document, MIME and every wrapper import alike %s", async (_, save) => {
  const text = cloudConfig("# Why.\ntimezone: UTC");
  const message = multipart([part("text/cloud-config", text, raw)]);
  for (const data of [
    text,
    message,
    JSON.stringify(text),
    JSON.stringify([text]),
    JSON.stringify({ "cloud-init": text }, null, "\t"),
    JSON.stringify({ "cloud-init": ["", message] }),
    `# From MAAS.\ncloud-init: |\n${message.replace(/^(?=.)/gm, "  ")}`,
    `cloud-init: '${text.replaceAll("\n", "\n\n  ")}'\n`,
    `cloud-init:\n- !!binary ${gzipSync(text).toString("base64")}\n`,
  ]) {
    const { files, layer, fails } = await imported(save(data));
    expect(files).toEqual({ "layer.yaml": expect.any(String), "01-cloud-config.yaml": text });
    expect([layer.private, fails]).toEqual([true, false]);
  }
});

test("MIME can end its lines with carriage returns alone", async () => {
  const message = `Subject: x\n${multipart([part("text/plain", script(1))])}`;
  const { files } = await imported(message.replaceAll("\n", "\r"));
  expect(files["01-script.sh"]).toBe(script(1));
});

test("a wrapper's other keys are named", async () => {
  const { said, fails } = await imported(JSON.stringify({ static: {}, "cloud-init": script(1) }));
  expect(said).toContain('the other keys of the wrapper, "static"');
  expect(fails).toBe(false);
});

test("parts stay apart and exact, whatever their nesting and encoding", async () => {
  const { layer, said } = await imported(
    multipart([
      part("text/plain", "#!/bin/sh\necho one  \n\n", raw),
      multipart(
        [
          part("text/plain", "#!/bin/sh\necho two", raw),
          part("application/x-gzip", gzipSync(script(3))),
        ],
        "in",
      ),
      part("text/x-shellscript", "#!/bin/sh\necho caf=C3=A9 lo=\nng", {
        "Content-Transfer-Encoding": "quoted-printable",
      }),
      part("text/x-shellscript; charset=iso-8859-1", Buffer.from(script("süß"), "latin1")),
    ]),
  );
  expect(layer.files.map(({ content }) => content)).toEqual([
    "#!/bin/sh\necho one  \n\n",
    "#!/bin/sh\necho two",
    script(3),
    "#!/bin/sh\necho café long",
    script("süß"),
  ]);
  expect(said).toContain("converted from iso-8859-1");
});

test("a part keeps its declared type, and gets a name that says what it is", async () => {
  const { layer } = await imported(
    archive([
      { type: "text/cloud-boothook", filename: "../early.md", content: script("early") },
      { filename: "layer.yaml", content: "timezone: UTC" },
      { filename: "late.ign", content: script("late") },
      { filename: "Set Up.py.bak", content: "#!/usr/bin/env python3\n" },
      { filename: "script", content: "#!/usr/bin/awk -f\n" },
      `## template: jinja\n${script("{{ v1.distro }}")}`,
      template("locale: C"),
    ]),
  );
  expect(layer.files.map(({ name, kind }) => `${name} ${kind}`)).toEqual([
    "01-cloud-config.yaml.j2 cloud-config",
    "02-cloud-config-layer.yaml cloud-config",
    "03-boothook-early.sh boothook",
    "04-script-set-up-py.py script",
    "05-script-late.sh script",
    "06-script.sh.j2 script",
    "07-script script",
  ]);
});

test("parts that the broker would merge otherwise become one readable file", async () => {
  const { files, said } = await imported(
    archive([
      cloudConfig("runcmd: [lost]\ntimezone: UTC"),
      cloudConfig(
        'runcmd: ["a\\nb\\n"]\nwrite_files: [{path: /a, permissions: 0644, content: "x\\n y"}]',
      ),
    ]),
  );
  expect(files["01-cloud-config-merged.yaml"]).toBe(
    cloudConfig(
      'runcmd:\n  - |\n    a\n    b\ntimezone: UTC\nwrite_files:\n  - path: "/a"\n    permissions: 0644\n    content: |-\n      x\n       y',
    ),
  );
  expect(said).toContain("what cloud-init made of part-001, part-002");
});

const odd = (type, body) => part(type, body, { filename: "odd" });
const handler = part("text/part-handler", "def list_types(): pass");
const patch = '[{"op":"remove","path":"/ntp"}]';

test.each([
  ["text/x-shellscript-per-boot", "#!/bin/true", "add it as a #cloud-boothook"],
  ["text/x-shellscript-per-once", "#!/bin/true", "add it as a script"],
  ["text/x-shellscript", "echo bare", "no #! line"],
  ["text/cloud-boothook", "echo bare", "no #! line"],
  ["text/x-custom", "anything", "nothing handles this type"],
  ["text/plain", "timezone: UTC", "its first line is not #cloud-config"],
  ["text/jinja2", "#cloud-config", "its first line is not ## template"],
  ["text/jinja2", "## template: jinja\n#include {{ url }}", "does not render to"],
  ["text/cloud-config", "[a, list]", "not a map"],
  ["text/cloud-config", "merge_how: nonsense", "not a merger"],
  ["text/cloud-config-jsonp", patch, 'have no "/ntp"'],
])("a %s part that cloud-init ignores is named and kept aside", async (type, body, reason) => {
  const { files, layer, said, fails } = await imported(
    multipart([odd(type, body), part("text/plain", script("kept"))]),
  );
  expect(layer.files).toHaveLength(1);
  expect(said).toContain(`Ignored, as by cloud-init: odd (${type})`);
  expect(said).toContain(reason);
  expect(files["IMPORT.md"]).toContain(body.replace(/^/gm, "    "));
  expect(fails).toBe(false);
});

test.each([
  ["text/x-include-url", "https://example.com/more", [], "a signature cannot cover"],
  ["text/x-include-once-url", "https://example.com/more", [], "a signature cannot cover"],
  ["text/part-handler", "def list_types(): pass", [], "do its work in a boothook"],
  ["text/x-custom", "anything", [handler], "the part handler may act on it"],
  ["text/jinja2", "## template: jinja\n{{ ds.meta_data.doc }}", [], "only the guest knows"],
  ["text/cloud-config-jsonp", patch, [part("text/jinja2", template("ntp: {}"))], "by hand"],
  ["text/x-shellscript", "#!/bin/sh\nexit\n\0", [], "not UTF-8 text"],
  [
    "text/x-shellscript",
    "echo bare",
    [part("text/cloud-config", "vendor_data: {prefix: /bin/sh}")],
    "vendor_data.prefix",
  ],
])("leaving out a %s part that can take effect fails", async (type, body, before, reason) => {
  const { files, said, fails } = await imported(
    multipart([...before, odd(type, body), part("text/plain", script("kept"))]),
  );
  expect(said).toContain(`Left out odd (${type})`);
  expect(said).toContain(reason);
  expect(files["IMPORT.md"]).toContain(
    body.includes("\0") ? btoa(body) : body.replace(/^/gm, "    "),
  );
  expect(fails).toBe(true);
});

test("a part after the closing boundary is named", async () => {
  const message = `${multipart([part("text/plain", script(1))])}--outer\n${odd("text/plain", script(2))}`;
  const { layer, said } = await imported(message);
  expect(layer.files).toHaveLength(1);
  expect(said).toContain("odd (text/x-shellscript): it comes after the closing boundary");
});

test.each([
  [multipart([part("text/plain", script(1))]).replace(/MIME-V.*\n/, ""), "no MIME-Version"],
  [multipart([part("text/plain", `\n${script(1)}`)]), "blank space came before its #!"],
  [multipart([part("message/rfc822", part("text/plain", script(1)), raw)]), "message twice"],
  [cloudConfig("fqdn: one.example.com"), "gets the same fqdn"],
])("a part that is kept, but may act otherwise than before, has a note: %#", async (data, note) => {
  const { layer, said } = await imported(data);
  expect(layer.files).toHaveLength(1);
  expect(said).toContain(note);
});

test("a secret's place is printed, and the secret is not", async () => {
  const { said } = await imported(cloudConfig("password: hunter2"));
  expect(said).toContain("50-imported/01-cloud-config.yaml:2");
  expect(said).not.toContain("hunter2");
});

const plainRun = cloudConfig("runcmd: [a]");
const templateRun = template("runcmd: [echo {{ v1.distro }}]");

test.each([
  ["before a plain part", [templateRun, plainRun], true],
  ["after another template", [templateRun, templateRun], true],
  [
    "with every line indented",
    [plainRun, templateRun.replace("\nruncmd", "\n  runcmd"), plainRun],
    true,
  ],
  ["under a condition", [plainRun, template("{% if x %}\nruncmd: [b]\n{% endif %}")], true],
  ["with a merge rule", [plainRun, { content: templateRun, "Merge-Type": "list(append)" }], false],
])("a template that sets a part's key %s is pointed out", async (_, entries, mustFail) => {
  const { layer, said, fails } = await imported(archive(entries));
  expect(layer.overridable).toBe(true);
  expect(said).toContain("both set runcmd");
  expect(fails).toBe(mustFail);
});

test("YAML that the check refuses stays in the layer, so that it cannot be published unseen", async () => {
  const { layer, said } = await imported(cloudConfig("timezone: UTC\ntimezone: CET"));
  expect(layer).toBeUndefined();
  expect(said).toContain('01-cloud-config.yaml:3: duplicate key "timezone"');
});

test.each([
  ["nothing", "", "no cloud-config, script"],
  ["an unknown first line", "---\ntimezone: UTC", "its first line is not"],
  [
    "the wrong boundary",
    multipart([part("text/plain", "x")]).replace("outer", "other"),
    "no line is its boundary",
  ],
  ["a wrapper in a wrapper", '{"cloud-init": {"cloud-init": "#!/bin/true"}}', "must hold a string"],
  ["a list of maps", "- content: x", "not a string or a list of strings"],
  ["an empty wrapper", '{"cloud-init": null}', "no cloud-config, script"],
  ["JSON's null", "null", "no cloud-config, script"],
  ["a cut wrapper", '{"cloud-init": "#!/bin', "nor is it JSON or YAML: line 1"],
  ["UTF-16", Buffer.from(`\ufeff${script(1)}`, "utf16le"), "save it as UTF-8"],
  ["messages in messages", "Content-Type: message/rfc822\n\n".repeat(99), "nested more than"],
  ["too many parts", JSON.stringify(Array(10_001).fill("#!")), "more than 10000 parts"],
  [
    "a uuencoded part",
    multipart([part("text/plain", "begin", { "Content-Transfer-Encoding": "x-uuencode" })]),
    "uuencoded",
  ],
  ["only an include", "#include\nhttps://example.com/a", "download each document"],
  ["a cut gzip", gzipSync(script("x")).subarray(0, 20), "damaged"],
  ["too much", gzipSync(Buffer.alloc(17 << 20)), "limit of 16 MiB"],
  ["a broken archive", "#cloud-config-archive\n- [", "of the archive"],
  [
    "an unknown charset",
    multipart([part("text/plain; charset=x-none", Buffer.of(0xff))]),
    "x-none",
  ],
])("a file that holds %s is refused", async (_, content, reason) => {
  await expect(imported(content)).rejects.toThrow(reason);
});
