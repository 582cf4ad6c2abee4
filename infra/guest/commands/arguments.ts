import { type ParseArgsOptionsConfig, parseArgs } from "node:util";
import { messageOf, wrongCall } from "../../../shared/errors.ts";
import { print } from "../print.ts";

export type Values<Options extends ParseArgsOptionsConfig> = ReturnType<
  typeof parseArgs<{ options: Options }>
>["values"];

/** Parses a command's options. If they include --help, it prints the usage and returns nothing. */
export function parseArguments<const Options extends ParseArgsOptionsConfig>(
  args: string[],
  options: Options,
  usage: string,
): Values<Options> | undefined {
  if (args.includes("--help") || args.includes("-h")) return void print(usage);
  try {
    const { values, tokens } = parseArgs({ args, options, tokens: true });
    const single = tokens.flatMap((it) =>
      it.kind === "option" && !options[it.name]?.multiple ? [it.name] : [],
    );
    const repeated = single.find((name, index) => single.indexOf(name) !== index);
    if (repeated) throw new Error(`--${repeated} is repeated`);
    // An unset variable in a script would otherwise mean the image's CAs, or the current folder.
    const [empty] = tokens.flatMap((it) =>
      it.kind === "option" && it.value === "" ? [it.name] : [],
    );
    if (empty) throw new Error(`--${empty} has no value`);
    return values;
  } catch (error) {
    throw wrongCall(`${messageOf(error)}; see --help`);
  }
}
