import type { LayerFile } from "../../../catalog/catalog.ts";
import { SourceFile } from "../../../source-file.ts";
import { itemsOf, member, readYaml } from "../../../yaml/read.ts";
import { unspell } from "../../../yaml/spelling.ts";
import { isMap, type Value, type ValueMap } from "../../../yaml/value.ts";
import { offsetOfLine } from "../../lines.ts";
import { isPlainConfig, readConfig } from "../merge.ts";

/** A script as the guest runs it: a file, or what a layer's `runcmd` or `bootcmd` lines make. */
export interface Script {
  text: string;
  /** The file that an offset in `text` comes from, and a way to find the place in that file. */
  originOf(offset: number): { name: string; offsetIn(source: string): number };
}

const COMMAND_KEYS = ["bootcmd", "runcmd"];

/** The scripts of one layer. Templates are left out, since only the guest knows their text. */
export function scriptsOf(files: LayerFile[]): Script[] {
  // Most configs have no commands, and a search of their text costs less than parsing them.
  const configs = files
    .filter((file) => isPlainConfig(file) && file.content.includes('cmd":'))
    .map((file) => ({ name: file.name, config: readConfig(file) }));
  return [
    ...files
      .filter(({ kind, jinja }) => !jinja && (kind === "script" || kind === "boothook"))
      .map(fileScript),
    ...COMMAND_KEYS.flatMap((key) => commandScript(key, configs) ?? []),
  ];
}

/** The program that a script's first line names, without its folder and after any `env`. */
export function interpreterOf(script: string): string {
  const words = (/^#![ \t]*(.*)/.exec(script)?.[1] ?? "").split(/\s+/);
  const names = words.filter((word) => !/^-|=/.test(word)).map((word) => word.split("/").at(-1));
  return names.find((name) => name !== "env" && name !== "busybox") ?? "";
}

export function fileScript({ name, content }: LayerFile): Script {
  return {
    text: content,
    // Compiling changes only the start of a file, so lines are counted from its end.
    originOf: (offset) => ({
      name,
      offsetIn: (source) =>
        offsetOfLine(
          source,
          source.split("\n").length - content.slice(offset).split("\n").length + 1,
        ),
    }),
  };
}

/**
 * Joins the commands into one script, as cloud-init does. It returns nothing if every command is a
 * list, since cloud-init quotes a list's words and their syntax cannot be wrong.
 */
function commandScript(
  key: string,
  configs: { name: string; config: ValueMap }[],
): Script | undefined {
  const commands = configs.flatMap(({ name, config: { [key]: items } }) =>
    Array.isArray(items) ? items.map((item, index) => ({ name, index, item })) : [],
  );
  if (commands.every(({ item }) => typeof item !== "string")) return undefined;
  let text = "#!/bin/sh\n";
  const placed = commands.map((command) => {
    const start = text.length;
    text += `${commandLine(command.item)}\n`;
    return { ...command, start };
  });
  return {
    text,
    originOf(offset) {
      const { name = "", index = 0, start = 0 } = placed.findLast((it) => it.start <= offset) ?? {};
      const above = text.slice(start, offset).split("\n").length - 1;
      return { name, offsetIn: (source) => offsetOfCommand(source, key, index, above) };
    },
  };
}

function commandLine(item: Value): string {
  if (isMap(item) || item === "null") return "";
  if (typeof item === "string") return unspell(item);
  return item.map((word) => `'${commandLine(word).replaceAll("'", "'\\''")}'`).join(" ");
}

/** `linesDown` counts from the command's first line. Only a literal block keeps its lines. */
function offsetOfCommand(source: string, key: string, index: number, linesDown: number): number {
  const list = member(readYaml(new SourceFile("", source)), key);
  const start = (itemsOf(list)[index] ?? list)?.offset ?? 0;
  const lineAbove = source.slice(source.lastIndexOf("\n", start - 2) + 1, start);
  if (!/^[\s-]*\|/.test(lineAbove)) return start;
  return start + offsetOfLine(source.slice(start), linesDown + 1);
}
