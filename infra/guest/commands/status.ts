import { existsSync } from "node:fs";
import { failed } from "../../../shared/errors.ts";
import { canonical } from "../../../shared/selector/aliases.ts";
import { isWithinRelease } from "../../../shared/selector/release.ts";
import { type Query, toQuery } from "../../../shared/selector/selector.ts";
import { formatTime } from "../../../shared/signing/keyset.ts";
import { printable } from "../../exit.ts";
import { readImageSelector } from "../os-release.ts";
import { print } from "../print.ts";
import { bootRecordSchema, STATUS_FILE } from "../receipt.ts";
import { machineState } from "../state.ts";
import { parseArguments } from "./arguments.ts";

const USAGE = `Usage: bootseal-guest status [--json]

Shows which revision and layers this machine was given, and which key vouched for them.`;

// cloud-init writes this file whenever it takes in vendor-data with a cloud-config part, which
// Bootseal's always has.
const VENDOR_CONFIG = "/var/lib/cloud/instance/vendor-cloud-config.txt";

export async function runStatus(args: string[]): Promise<void> {
  const options = parseArguments(args, { json: { type: "boolean" } }, USAGE);
  if (!options) return;
  const { provisioner, receipt, problem } =
    (await machineState.read(STATUS_FILE, bootRecordSchema)) ?? {};
  if (!receipt) {
    throw failed(`nothing was applied: ${problem ?? "no boot has fetched verified data"}`);
  }
  const applied = provisioner === "ignition" || existsSync(VENDOR_CONFIG);
  const guest = toQuery(await readImageSelector());
  const differences = differingFields(receipt.selector, guest);
  if (options.json) {
    print(
      JSON.stringify(
        { ...receipt, applied, guest, differences, problem: problem ?? null },
        null,
        2,
      ),
    );
    return;
  }

  const contrast = (field: string): string =>
    `${field} ${receipt.selector[field]}, not ${guest[field] ?? "none"}`;
  const rows = {
    Instance: receipt.instance,
    Revision: receipt.revision,
    Layers: receipt.layers.join(", ") || "none",
    Applied: applied
      ? `yes, by ${provisioner}`
      : "no: vendor-data is turned off, or cloud-init has not got to it",
    Issuer: receipt.issuer,
    Key: `${receipt.kid}, in keyset ${receipt.keysetVersion}, until ${formatTime(receipt.keysetExpires)}`,
    Root: receipt.root,
    Selector: Object.entries(receipt.selector)
      .map((pair) => pair.join("="))
      .join(" "),
    OS:
      differences.length > 0
        ? `differs: the layers are for ${differences.map(contrast).join("; ")}`
        : "matches",
    Problem: problem && `this is the last verified reply, kept because ${problem}`,
  };
  for (const [name, value] of Object.entries(rows))
    if (value) print(printable(name.padEnd(10) + value));
}

/**
 * Returns the fields in which the guest differs from the selector that chose its layers. A field
 * that the selector leaves out matches anything, and its release 9 matches a guest's 9.4.
 */
export function differingFields(record: Query, guest: Query): string[] {
  return ["os", "release", "arch", "variant"].filter((field) => {
    const recorded = canonical(field, record[field] ?? "");
    const actual = canonical(field, guest[field] ?? "");
    return (
      recorded && (field === "release" ? !isWithinRelease(actual, recorded) : actual !== recorded)
    );
  });
}
