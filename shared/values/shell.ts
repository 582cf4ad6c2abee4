import { member, textOf, type YamlNode } from "../yaml/read.ts";
import type { YamlScalar } from "../yaml/read-scalar.ts";

/** A string of a document, and what kind of place it has there. */
interface Place {
  scalar: YamlScalar;
  /** Whether a shell reads all of it. Otherwise only its lines that are commands count. */
  isScript: boolean;
}

// A shell gives none of these characters a meaning, inside quotes or out.
const SHELL_WORD = /^[\p{L}\p{M}\p{N}_@%+=:,./-]+$/u;

// A command is a string, which a shell reads, or a list of words, which reach the program as they
// are.
const COMMAND_KEYS = new RegExp(
  `^(?:${[
    String.raw`(?:bootcmd|runcmd|wireguard\.readinessprobe|ansible\.galaxy\.actions|autoinstall\.\w+-commands)\[\]`,
    String.raw`snap\.commands(?:\[\]|\.[^[]+)`,
    String.raw`power_state\.condition|fs_setup\[\]\.cmd|random_seed\.command`,
    String.raw`rsyslog\.service_reload_command|output(?:\.\w+)*(?:\[\])?`,
  ].join("|")})$`,
);
const RUNS_ITS_WORDS = /(?:^|\/)(?:ssh|eval|watch|trap|sg|pwsh)$/;
const INTERPRETER =
  /(?:^|\/)(?:(?:ba|da|a|k|z|c|tc|fi)?sh|su|runuser|flock|script|python[\d.]*|perl|ruby|node)$/;
const CODE_OPTION = /^(?:-[a-z]*[ce][a-z]*|--command|--eval)$/;
const OPTION_WITH_CODE = /^(?:-[a-z]*[ce]|--eval=)/;
const SHELL_FILE = new RegExp(
  [
    String.raw`\.(?:ba)?sh$`,
    String.raw`/(?:\.?z?profile|(?:bash)?\.?(?:ba|z)shrc|\.?zshenv|\.bash_\w+|rc\.local|(?:ana)?crontab)$`,
    String.raw`^/etc/(?:cron\.|(?:default|sysconfig|(?:conf|logrotate|profile|update-motd)\.d)/)`,
    "^/var/(?:spool/cron|lib/cloud/scripts)/",
  ].join("|"),
);
// systemd units, WireGuard, ifupdown, modprobe, udev rules and apt's hooks hold commands on lines
// like these.
const COMMAND_LINE = new RegExp(
  [
    String.raw`^[ \t]*(?:Exec\w+|[Pp](?:re|ost)(?:[Uu]p|[Dd]own))[ \t]*=`,
    String.raw`^[ \t]*(?:(?:pre-|post-)?(?:up|down) |(?:install|remove) [\w-]+ +/)`,
    String.raw`\b(?:RUN\+?|PROGRAM)=|(?:Pre|Post)-Invoke`,
  ].join("|"),
  "m",
);

export function isShellWord(text: string): boolean {
  return SHELL_WORD.test(text);
}

export function hasCommandLine(text: string): boolean {
  return COMMAND_LINE.test(text);
}

/**
 * Yields each scalar value of a cloud-config or an Ignition config, once for each place that uses
 * it. `keys` is the path to `node`, such as `write_files[].content`.
 */
export function* placesIn(node: YamlNode, keys = "", inShellFile = false): Generator<Place> {
  if (node.kind === "scalar") {
    const isContent = /\.(?:content|source)$/.test(keys);
    const isFile = isContent && (inShellFile || /^\s*#!/.test(node.text));
    yield { scalar: node, isScript: isFile || COMMAND_KEYS.test(keys) };
  } else if (node.kind === "map") {
    const path = textOf(member(node, "path"));
    const isShellFile = path === undefined ? inShellFile : SHELL_FILE.test(absolute(path));
    // cloud-init puts these into a file system's own command, as in `mkfs -L %(label)s`.
    if (keys === "fs_setup[]" && member(node, "cmd")) {
      for (const key of ["label", "filesystem", "device"]) {
        const scalar = member(node, key);
        if (scalar?.kind === "scalar") yield { scalar, isScript: true };
      }
    }
    for (const { key, value } of node.members.values())
      yield* placesIn(value, keys ? `${keys}.${key.text}` : key.text, isShellFile);
  } else if (COMMAND_KEYS.test(keys) && !keys.startsWith("output")) {
    yield* placesInCommand(node.items);
  } else {
    for (const item of node.items) yield* placesIn(item, `${keys}[]`, inShellFile);
  }
}

/** cloud-init writes a relative path from the root. */
function absolute(path: string): string {
  return `/${path}`.replace(/\/(?:\.?\/)+/g, "/");
}

/**
 * The words of a command are safe, unless the program is itself a shell, as in `[sh, -c, WORD]`.
 */
function* placesInCommand(words: YamlNode[]): Generator<Place> {
  let [runsAll, hasInterpreter, codeIsNext, before] = [false, false, false, ""];
  for (const scalar of words.filter((word) => word.kind === "scalar")) {
    const { text } = scalar;
    const holdsCode =
      text.startsWith("--command=") || (hasInterpreter && OPTION_WITH_CODE.test(text));
    yield { scalar, isScript: runsAll || codeIsNext || holdsCode };
    // More options may come before the code, as in `-c -o pipefail CODE`.
    const isOption = /^[-+]/.test(text) || /^[-+]\w*o$/i.test(before);
    codeIsNext = hasInterpreter && (CODE_OPTION.test(text) || (codeIsNext && isOption));
    hasInterpreter ||= INTERPRETER.test(text);
    runsAll ||= RUNS_ITS_WORDS.test(text);
    before = text;
  }
}
