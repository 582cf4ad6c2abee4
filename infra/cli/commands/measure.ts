import { type Command, InvalidArgumentError } from "commander";
import { SHA_256 } from "../../../shared/attestation/measurement.ts";
import { failed } from "../../../shared/errors.ts";
import { readBytes } from "../../files.ts";
import { openingsIn } from "../measure/command-line.ts";
import { type EfiProgram, parseEfiProgram } from "../measure/efi-program.ts";
import { measureUki } from "../measure/uki.ts";
import { type JsonOption, jsonOption, repeated } from "../options.ts";
import { printResult } from "../output.ts";

/** The whole image must fit in memory twice at boot, so a real one is far smaller. */
const PROGRAM_BYTES = 1024 ** 3;

interface MeasureOptions extends JsonOption {
  loader?: string[];
  ignition?: boolean;
  secureBootPcr7?: string;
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
    .option("--ignition", "the initramfs runs the agent before Ignition, so the root needs no pin")
    .option(
      "--secure-boot-pcr7 <hex>",
      "pin PCR 7 to this value, from a machine with Secure Boot on, in place of efi=noruntime",
      pcrValue,
    )
    .addOption(jsonOption())
    .action(measure);
}

async function measure(file: string, options: MeasureOptions): Promise<void> {
  const loaders = await Promise.all((options.loader ?? []).map(readProgram));
  const uki = await measureUki(await readProgram(file), loaders, file);
  const pcr7 = options.secureBootPcr7;
  const openings = openingsIn(uki.commandLine, {
    hasSecureBoot: Boolean(pcr7),
    hasIgnition: Boolean(options.ignition),
  });
  if (openings.length > 0) throw failed(`pins would not protect ${file}. ${openings.join(" ")}`);
  const pins = { ...uki.pins, ...(pcr7 && { pcr7: [pcr7] }) };
  printResult(options, pins, () =>
    Object.entries(pins).flatMap(([name, values]) =>
      values.map((value) => `--measurement ${name}=${value}`),
    ),
  );
}

/** Linux prints a PCR in upper case, and tpm2-tools with 0x before it. */
function pcrValue(text: string): string {
  const value = text.trim().toLowerCase().replace(/^0x/, "");
  if (!SHA_256.pattern.test(value))
    throw new InvalidArgumentError(`It must be ${SHA_256.description}.`);
  return value;
}

async function readProgram(file: string): Promise<EfiProgram> {
  return parseEfiProgram(await readBytes(file, PROGRAM_BYTES), file);
}
