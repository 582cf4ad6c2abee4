import { describe, expect, test } from "vitest";
import { checkNetworkConfig } from "../../shared/provisioners/cloud-init/check/network-config.ts";
import { portableJson } from "../../shared/yaml/spelling.ts";
import { cloudConfig } from "../support/catalog.ts";
import { check } from "../support/check.ts";
import { BROKEN_JINJA, SOUND_JINJA, template } from "../support/syntax-cases.ts";
import { createJail, RELEASES } from "./support/cloud-init.ts";

const SEED = "/var/lib/cloud/seed/nocloud";

describe.each(RELEASES)("the check agrees with the cloud-init of Debian %s", (release) => {
  /** Runs a Python statement with each input as `text`, and says which of them raised no error. */
  async function succeedsOn(imports, statement, inputs) {
    const jail = await createJail({ release });
    const code = `import json, sys, yaml\n${imports}
for text in json.loads(sys.argv[1]):
    try:
        ${statement}
        print("yes")
    except Exception:
        print("no")`;
    const { stdout } = await jail.run(["python3", "-c", code, JSON.stringify(inputs)]);
    return stdout.match(/yes|no/g).map((answer) => answer === "yes");
  }

  test("on which templates parse", async () => {
    const bodies = [...SOUND_JINJA, ...BROKEN_JINJA.map(([body]) => body)];
    const rendered = await succeedsOn(
      "from cloudinit.templater import render_string",
      "render_string(text, {'v1': {'region': 'x'}, 'a': 1, 'b': []})",
      bodies.map((body) => template(`#cloud-config\n${body}`)),
    );
    expect(bodies.filter((_, index) => rendered[index])).toEqual(SOUND_JINJA);
  });

  test("on the versions of a network-config", async () => {
    const configs = ["2", "2.0", "0x2", '"2"', "3"]
      .map((version) => `version: ${version}\nethernets: {}`)
      .concat("version: 1\nconfig: []", 'version: "1"\nconfig: []');
    const taken = await succeedsOn(
      "from cloudinit.net import extract_physdevs\nfrom cloudinit.net.network_state import parse_net_config_data",
      "config = yaml.safe_load(text); extract_physdevs(config); parse_net_config_data(config)",
      configs,
    );
    expect(configs.map((it) => !checkNetworkConfig(it).failed)).toEqual(taken);
  });

  test("on which files take effect in a boot", async () => {
    const files = [
      template("#cloud-config\nmark0: {{ v1.distro }}"),
      template("#cloud-config\n# \u0080\nmark1: 1"),
      template("#cloud-config\nmark2: a\u007f"),
      template("#cloud-config\n# a\u2028b\nmark3: 1"),
      template("---\n#cloud-config\nmark4: 1"),
      template("{# \u0080 #}\n\n#cloud-config\nmark5: é"),
      template("{% set a = 1 %}\n#!/bin/sh\n>/mark6"),
      template("{% set a = 1 %}\n\n#!/bin/sh\n>/mark7"),
      "#!/bin/sh\n>/mark8\nexit\n)(",
      "#!/bin/sh\nif true; then\n>/mark9",
      cloudConfig("mark10: !!binary Q.Q=.="),
    ];
    const parts = files.map((content) => ({
      content,
      "Merge-Type": "dict(no_replace)",
      ...(content.startsWith("##") && { type: "text/jinja2" }),
    }));
    const jail = await createJail({
      release,
      files: {
        [`${SEED}/meta-data`]: "instance-id: a",
        [`${SEED}/user-data`]: "",
        [`${SEED}/vendor-data`]: `#cloud-config-archive\n${portableJson(parts)}`,
      },
    });
    const { cloudConfig: config } = await jail.boot();
    for (const [index, content] of files.entries()) {
      const { catalog } = await check({ "a/layer.yaml": "", "a/a": content });
      const tookEffect = `mark${index}` in config || (await jail.exists(`/mark${index}`));
      expect([content, catalog !== undefined]).toEqual([content, tookEffect]);
    }
  });
});
