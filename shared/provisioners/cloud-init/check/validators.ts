import type { Layer } from "../../../catalog/catalog.ts";
import { toYaml } from "../../../yaml/value.ts";
import { offsetOfLine } from "../../lines.ts";
import type { Finding, Subject, Validator } from "../../provisioner.ts";
import { isPlainConfig, readConfig } from "../merge.ts";
import JINJA from "./jinja.py";
import { JINJA_FIX } from "./jinja.ts";
import { KEYS_BEYOND_SCHEMA } from "./keys.ts";
import SCHEMA from "./schema.py";
import { fileScript, interpreterOf, type Script, scriptsOf } from "./scripts.ts";
import { isShellScript, parseShell, SHELL_FIX } from "./shell.ts";
import SYNTAX from "./syntax.sh";

// The system's packages are hidden from the python3 on the PATH if that is a virtual environment.
const python = (code: string): Validator["commands"] => [
  ["python3", "-c", code],
  ["/usr/bin/python3", "-c", code],
];
const shell = (command: string): Validator["commands"] => [["bash", "-c", SYNTAX, "-", command]];
const DASH_SYSTEMS = ["debian", "ubuntu"];

const schema: Validator = {
  name: "cloud-init schema",
  commands: python(SCHEMA),
  takesMany: true,
  subjectsOf: ({ files }) =>
    files.filter(isPlainConfig).map((file) => {
      const config = readConfig(file);
      for (const key of KEYS_BEYOND_SCHEMA) delete config[key];
      return {
        text: toYaml(config),
        read: (message) => ({
          name: file.name,
          // A fault starts with a path, whose first key is easy to find.
          offsetIn: (source) => source.indexOf(`\n${/^[\w-]*/.exec(message)}:`) + 1,
          // The installed cloud-init may be older than the images'.
          severity: message.includes("Additional properties") ? "warning" : "error",
          message,
          fix: "see cloud-init's reference for this module",
        }),
      };
    }),
};

const jinja: Validator = {
  name: "jinja2",
  commands: python(JINJA),
  takesMany: true,
  isSyntaxOnly: true,
  subjectsOf: ({ files }) =>
    files
      .filter((file) => file.jinja)
      .map((file) =>
        subjectOf(fileScript(file), (message) =>
          message.startsWith("no filter")
            ? { severity: "warning", fix: "use jinja's own; cloud-init has none of Ansible's" }
            : { severity: "error", fix: JINJA_FIX },
        ),
      ),
};

const bash: Validator = {
  name: "bash -n",
  // A script may turn extglob on, which only running it would show.
  commands: shell("bash -O extglob -n"),
  takesMany: true,
  isSyntaxOnly: true,
  subjectsOf: (layer) =>
    shellScripts(layer, ["bash", "sh"]).map((script) =>
      subjectOf(script, () => ({ severity: "error", fix: SHELL_FIX })),
    ),
};

/** /bin/sh is dash on Debian and Ubuntu, and bash on most other systems. */
const dash: Validator = {
  name: "dash -n",
  commands: shell("dash -n"),
  takesMany: true,
  isSyntaxOnly: true,
  subjectsOf(layer) {
    const systems = layer.match.find(({ field }) => field === "os")?.anyOf;
    const namesDashSystem = systems?.some((os) => DASH_SYSTEMS.includes(os));
    const scripts = shellScripts(layer, namesDashSystem === false ? ["dash"] : ["dash", "sh"]);
    const fix =
      "dash is /bin/sh on Debian and Ubuntu; use only its syntax, or a script that starts with #!/bin/bash";
    // A script that restarts itself under bash may use bash's syntax.
    return scripts
      .filter(({ text }) => !/\bexec\b.{0,64}bash\b/.test(text))
      .map((script) => {
        const isSure = namesDashSystem || interpreterOf(script.text) === "dash";
        return subjectOf(script, () => ({ severity: isSure ? "error" : "warning", fix }));
      });
  },
};

/** It has no command, and is listed so that `check` says which scripts nothing has read. */
const otherLanguages: Validator = {
  name: "syntax of scripts in other languages",
  commands: [],
  subjectsOf: ({ files }) =>
    scriptsOf(files)
      .filter(({ text }) => !isShellScript(text))
      .map(({ text }) => ({ text, read: () => undefined })),
};

export const validators = [schema, jinja, bash, dash, otherLanguages];

/**
 * Returns the scripts for these interpreters, each cut where a shell would stop reading. A script
 * in which Bootseal's own parser found a fault is left out, since that has been reported.
 */
function shellScripts({ files }: Layer, interpreters: string[]): Script[] {
  return scriptsOf(files).flatMap((script) => {
    if (!interpreters.includes(interpreterOf(script.text))) return [];
    const { end, fault } = parseShell(script.text);
    return fault ? [] : { ...script, text: script.text.slice(0, end) };
  });
}

function subjectOf(
  { text, originOf }: Script,
  judge: (message: string) => Pick<Finding, "severity" | "fix">,
): Subject {
  return {
    text,
    read(output) {
      // bash follows a fault with the line itself, in backticks.
      const [, line, message] =
        /^(?:[\w ]+: )?(?:line )?(\d+): (?!`|warning)(.+)/.exec(output) ?? [];
      if (!message) return undefined;
      const offset = Math.min(offsetOfLine(text, Number(line)), text.trimEnd().length - 1);
      return { ...originOf(offset), message, ...judge(message) };
    },
  };
}
