import { member, textOf, type YamlNode } from "../yaml/read.ts";
import type { YamlScalar } from "../yaml/read-scalar.ts";

/** A string of a document, and what kind of place it has there. */
export interface Place {
  scalar: YamlScalar;
  /** Whether a shell reads all of it. Otherwise only its lines that are commands count. */
  isScript: boolean;
}

// A shell gives none of these characters a meaning, inside quotes or out.
const SHELL_WORD = /^[\p{L}\p{M}\p{N}_@%+=:,./-]+$/u;

// A command is a string, which a shell reads, or a list of words, which reach the program as they are.
const COMMAND_KEYS = new RegExp(
  `^(?:${[
    String.raw`(?:bootcmd|runcmd|wireguard\.readinessprobe|autoinstall\.\w+-commands)\[\]`,
    String.raw`snap\.commands(?:\[\]|\.[^[]+)`,
    String.raw`power_state\.condition|fs_setup\[\]\.cmd|random_seed\.command`,
    String.raw`rsyslog\.service_reload_command|output(?:\.\w+)*(?:\[\])?`,
  ].join("|")})$`,
);
const RUNS_ITS_WORDS = /(?:^|\/)(?:ssh|eval|watch)$/;
const INTERPRETER = /(?:^|\/)(?:(?:ba|da|a|k|z|c|fi)?sh|su|runuser|flock|python[\d.]*|perl)$/;
const CODE_OPTION = /^(?:-[a-z]*[ce][a-z]*|--command)$/;
const SHELL_FILE =
  /\.(?:ba)?sh$|\/(?:\.?(?:bash_|z)?profile|(?:bash)?\.?(?:ba|z)shrc|rc\.local|crontab)$|^\/etc\/(?:cron\.|(?:default|sysconfig|profile\.d)\/)|^\/var\/spool\/cron\//;
// systemd units, WireGuard, ifupdown, udev rules and apt's hooks hold commands on lines like these.
const COMMAND_LINE =
  /^[ \t]*(?:(?:Exec\w+|(?:Pre|Post)(?:Up|Down))[ \t]*=|(?:pre|post)-(?:up|down) )|\b(?:RUN\+?|PROGRAM)=|(?:Pre|Post)-Invoke/m;

export function isShellWord(text: string): boolean {
  return SHELL_WORD.test(text);
}

export function hasCommandLine(text: string): boolean {
  return COMMAND_LINE.test(text);
}

/** Lists the values of a cloud-config or an Ignition config. One with an alias comes up again. */
export function* placesIn(node: YamlNode, keys = "", inShellFile = false): Generator<Place> {
  if (node.kind === "scalar") {
    const isContent = /\.(?:content|source)$/.test(keys);
    const isFile = isContent && (inShellFile || /^\s*#!/.test(node.text));
    yield { scalar: node, isScript: isFile || COMMAND_KEYS.test(keys) };
  } else if (node.kind === "map") {
    const path = textOf(member(node, "path"));
    const isShellFile = path === undefined ? inShellFile : SHELL_FILE.test(path);
    for (const { key, value } of node.members.values())
      yield* placesIn(value, keys ? `${keys}.${key.text}` : key.text, isShellFile);
  } else if (COMMAND_KEYS.test(keys) && !keys.startsWith("output")) {
    yield* placesInCommand(node.items);
  } else {
    for (const item of node.items) yield* placesIn(item, `${keys}[]`, inShellFile);
  }
}

/** The words of a command are safe, unless the program is itself a shell, as in `[sh, -c, WORD]`. */
function* placesInCommand(words: YamlNode[]): Generator<Place> {
  let [runsAll, hasInterpreter, codeIsNext] = [false, false, false];
  for (const scalar of words.filter((word) => word.kind === "scalar")) {
    const { text } = scalar;
    yield { scalar, isScript: runsAll || codeIsNext || text.startsWith("--command=") };
    codeIsNext =
      hasInterpreter && (CODE_OPTION.test(text) || (codeIsNext && /^[-+]|^pipefail$/.test(text)));
    hasInterpreter ||= INTERPRETER.test(text);
    runsAll ||= RUNS_ITS_WORDS.test(text);
  }
}
