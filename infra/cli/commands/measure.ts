import type { Command } from "commander";
import { readBytes } from "../../files.ts";
import { type EfiProgram, parseEfiProgram } from "../measure/efi-program.ts";
import { measureUki } from "../measure/uki.ts";
import { type JsonOption, jsonOption, repeated } from "../options.ts";
import { printResult, say } from "../output.ts";

/** The whole image must fit in memory twice at boot, so a real one is far smaller. */
const PROGRAM_BYTES = 1024 ** 3;

/** Each argument closes a way to change what runs that leaves the pins as they are. */
const SAFEGUARDS: [RegExp, string][] = [
  [
    /^systemd\.import_credentials=(?:no|0|false|off)$/,
    "lacks systemd.import_credentials=no, so the host can give systemd credentials, such as a " +
      "root password, without changing these pins.",
  ],
  [
    /^efi=(?:.*,)?noruntime(?:,|$)/,
    "lacks efi=noruntime, so without Secure Boot the guest's root can give the next boot " +
      "arguments in the EFI variable SystemdOptions, without changing these pins.",
  ],
  [
    /^(?:roothash|usrhash|rdinit)=./,
    "has no roothash=, usrhash= or rdinit=, so these pins do not cover the root file system. " +
      "Whoever can write to that disk can get the instance's data.",
  ],
];

interface MeasureOptions extends JsonOption {
  loader?: string[];
}

export function addTo(program: Command): void {
  program
    .command("measure")
    .description("print the pins of a unified kernel image, as options for instance put")
    .argument("<file>", "the unified kernel image")
    .option(
      "--loader <file>",
      "an EFI program that runs before the image, such as shim; repeat it, in order",
      repeated,
    )
    .addOption(jsonOption())
    .action(measure);
}

async function measure(file: string, options: MeasureOptions): Promise<void> {
  const loaders = await Promise.all((options.loader ?? []).map(readProgram));
  const { pins, commandLine } = await measureUki(await readProgram(file), loaders, file);
  printResult(options, pins, () =>
    Object.entries(pins).flatMap(([name, values]) =>
      values.map((value) => `--measurement ${name}=${value}`),
    ),
  );
  const words = commandLine.split(/\s+/);
  for (const [needed, warning] of SAFEGUARDS)
    if (!words.some((word) => needed.test(word))) say(`Warning: the command line ${warning}`);
}

async function readProgram(file: string): Promise<EfiProgram> {
  return parseEfiProgram(await readBytes(file, PROGRAM_BYTES), file);
}
