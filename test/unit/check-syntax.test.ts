import { expect, test } from "vitest";
import { compileRecord } from "../../shared/instances/compile.ts";
import { cloudConfig } from "../support/catalog.ts";
import { check } from "../support/check.ts";
import { problemsOf } from "../support/problems.ts";
import { BROKEN_JINJA, SOUND_JINJA, template } from "../support/syntax-cases.ts";

const syntaxProblems = async (content) =>
  (await problemsOf("a", content, "overridable: true")).filter(
    (problem) => !/unknown key|before 24/.test(problem),
  );

test.each(SOUND_JINJA)("a template may hold %j", async (body) => {
  const problems = await syntaxProblems(template(`#cloud-config\n${body}`));
  expect(problems.filter((it) => it.startsWith("error"))).toEqual([]);
});

test.each(BROKEN_JINJA)("a template may not hold %j", async (body, line, reason) => {
  const [problem, ...others] = await syntaxProblems(template(`#cloud-config\n${body}`));
  expect(problem).toContain(`error ${line + 2}: cloud-init would drop this template`);
  expect(problem).toContain(reason);
  expect(others).toEqual([]);
});

test.each([
  ['#!/bin/sh\nif true; then\necho "hi\n', /^error 3: shell syntax error/],
  ["\n\n#!/usr/bin/env -S bash -e\nls\nfi\nls\n", /^error 5: .*'fi'/],
  ["#cloud-boothook\n\nls\ndone\n", /^error 4: .*'done'/],
  ["#!/bin/bash\na=$(if b; then c)\n", /^error 2: shell syntax error/],
  ["#!/bin/bash\n[[ -z $a ] || b\n", /^error 2: shell syntax error/],
  ["#!/bin/sh\nif a; then exit; fi\n(\n", /^error 3: shell syntax error/],
  ["#!/bin/sh\ncat <<END\n  END\nls\n", /^warning 2: this here-document never ends/],
  [`#!/bin/sh\n${"$(".repeat(100_000)}`, /^warning 1: this script is not checked/],
  [cloudConfig("runcmd:\n- ls\n- [a, b]\n- echo it's\n- ls"), /^error 5: .*single quote/],
  [cloudConfig("bootcmd:\n- ls\n- |\n  a\n\n  fi\n  b"), /^error 7: .*'fi'/],
  [cloudConfig("runcmd:\n- >\n  a\n  (b)\n- ls"), /^error 4: shell syntax error/],
  [template("#cloud-config\n# \u0080\nntp: {}"), /^error 3: .*U\+0080/],
  [template("#cloud-config\nfinal_message: \u001b[1m{{ a }}"), /^error 3: .*U\+001B/],
  [template("#cloud-config\nfqdn: {{ a }}\nntp:\n\tenabled: true"), /^error 5: invalid YAML/],
  [template("---\n#cloud-config\nntp: {}"), /^error 2: the guest would not know/],
  [template("{% set a = 1 %}\n\n#!/bin/sh"), /^error 2: the guest would not know/],
  [template("#!/bin/sh\necho {{ a }}\nfi"), /^error 4: .*'fi'/],
  [template("#cloud-boothook\necho {{ a }}\nfi"), /^error 4: .*'fi'/],
  [template("#cloud-config\nruncmd:\n- echo {{ a }}\n- fi"), /^error 5: .*'fi'/],
  [template("#!/bin/sh\n{% if a %}\nls\nfi\n{% endif %}"), /^warning 5: when every condition/],
])("fault %# is found at its line", async (content, expected) => {
  expect(await syntaxProblems(content)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  "#!/bin/sh\nlist=(a b)\ncat <(ls)\n",
  "#!/bin/bash\nshopt -s extglob\nrm !(a)\n",
  '#!/bin/sh\ntail -n +4 "$0" | tar x\nexit 0\n(*&^"\n',
  '#!/bin/sh\nexec tclsh "$0"\nif {1} {puts (}\n',
  "#!/bin/sh\n'''exec' python3 \"$0\"\n' '''\nprint(1)\n",
  "#!/bin/sh\ncat <<END\nit's $(\nEND\n",
  "#!/usr/bin/python3\nprint('a')\n",
  cloudConfig('runcmd:\n- if a; then\n- [echo, "it\'s ("]\n-\n- fi'),
  cloudConfig("runcmd:\n- cat <<END\n- it's\n- END"),
  template("#!/bin/sh\n{% if a %}\nif b; then\n{% else %}\nif c; then\n{% endif %}\nls\nfi"),
  template("#!/bin/sh\nls \\\n{% if a %}\n  -l \\\n{% endif %}\n  && ls \u001b"),
  template("{# A comment. #}\n#!/bin/sh\ncase $a in\n{{ arms }}\nesac"),
  template("#cloud-config\nntp:\n  enabled: true\n  {{ more }}\n{# \u0080 #}"),
])("no fault is found in %j", async (content) => {
  expect(await syntaxProblems(content)).toEqual([]);
});

test("a layer's commands are one script, whose fault is in the file that has it", async () => {
  const withSecond = (commands) =>
    check({
      "a/layer.yaml": "",
      "a/1.yaml": cloudConfig("runcmd: [if a; then]"),
      "a/2.yaml": cloudConfig(`runcmd: [${commands}]`),
    });
  expect((await withSecond("b, fi")).problems).toEqual([]);
  expect((await withSecond("b, fi, fi")).problems).toMatchObject([{ file: "a/2.yaml", line: 2 }]);
});

test("an instance's own script is checked too", async () => {
  const record = { selector: { os: "debian" }, platform: { "a.sh": "#!/bin/sh\nfi\n" } };
  await expect(compileRecord(record)).rejects.toMatchObject({
    faults: expect.arrayContaining([
      { field: "platform.a.sh", message: expect.stringContaining("shell syntax error") },
    ]),
  });
});
