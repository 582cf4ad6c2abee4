import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDefaultLabels } from "../../functions/broker/settings.ts";
import { wrongCall } from "../../shared/errors.ts";
import {
  DEFAULT_CHANNEL,
  parseLabelPairs,
  requireOs,
  type Selector,
  type SelectorFields,
  selectorFrom,
} from "../../shared/selector/selector.ts";

export interface SelectorOptions extends Omit<SelectorFields, "labels"> {
  label?: string[];
}

export interface JsonOption {
  json?: boolean;
}

/** What an option names, by the placeholder in its flags. */
const PLACES: Record<string, string> = { file: "a file", dir: "a folder", address: "an address" };

export function withSelector(command: Command): Command {
  return command
    .option("--os <id>", "ID in os-release", once)
    .option("--release <version>", "VERSION_ID in os-release", once)
    .option("--arch <name>", "as uname -m prints it", once)
    .option("--variant <id>", "VARIANT_ID in os-release", once)
    .option("--label <name=value>", "may be repeated", repeated)
    .option("--channel <name>", `default: ${DEFAULT_CHANNEL}`, once);
}

export function selectorFields({
  os,
  release,
  arch,
  variant,
  channel,
  label,
}: SelectorOptions): SelectorFields {
  return { os, release, arch, variant, channel, labels: label && parseLabelPairs(label) };
}

/** Returns the selector with BOOTSEAL_LABELS as its default labels, as a broker would have it. */
export function selectorOf(options: SelectorOptions): Selector {
  const defaults = parseDefaultLabels(process.env.BOOTSEAL_LABELS ?? "");
  return requireOs(selectorFrom(selectorFields(options), defaults));
}

export function jsonOption(): Option {
  return new Option("--json", "print JSON");
}

export function channelOption(): Option {
  return new Option("--channel <name>", "the channel").default(DEFAULT_CHANNEL);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/**
 * Refuses a selector option with no value, for commands in which an unset variable in a script
 * would otherwise remove a field or widen a filter.
 */
export function refuseEmptySelector(options: SelectorOptions): void {
  const { labels = {}, ...fields } = selectorFields(options);
  const given = [
    ...Object.entries(fields),
    ...Object.entries(labels).map(([name, value]) => [`label ${name}`, value]),
  ];
  const [name] = given.find(([, value]) => value?.trim() === "") ?? [];
  if (name) throw wrongCall(`--${name} has no value`);
}

/**
 * Refuses an empty file, folder or address in any option of a command. An unset variable in a
 * script would otherwise mean no file, the current folder, or every address of the machine.
 */
export function refuseEmptyPlaces(command: Command): void {
  for (const option of command.options) {
    const place = PLACES[/<(\w+)/.exec(option.flags)?.[1] ?? ""];
    if (place && [command.getOptionValue(option.attributeName())].flat().includes(""))
      throw wrongCall(`${option.long} must name ${place}`);
  }
}

export function wholeNumber(min: number, max: number): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function once(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError("The option is repeated.");
  return value;
}
