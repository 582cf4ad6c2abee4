import { type Command, Option } from "commander";
import { BootsealError, failed } from "../../../shared/errors.ts";
import type { Seed } from "../../../shared/instances/instance.ts";
import { LAYOUTS, NETWORK_DROP_IN } from "../../../shared/instances/seed-disk.ts";
import type { InstanceView } from "../../../shared/instances/view.ts";
import { formatBytes } from "../../../shared/limits.ts";
import { IGNITION } from "../../../shared/provisioners/by-os.ts";
import { api } from "../api-client.ts";
import {
  chosenProvisioner,
  type ProvisionerOption,
  withProvisionerOption,
} from "../instance/provisioner.ts";
import { buildIso } from "../iso.ts";
import { type JsonOption, jsonOption } from "../options.ts";
import { printResult, say } from "../output.ts";
import { requireOverwritable, writeSecretFile } from "../output-file.ts";

interface SeedDiskOptions extends JsonOption, ProvisionerOption {
  format: keyof typeof LAYOUTS;
  out: string;
  exposeAttested?: boolean;
}

export function addTo(program: Command): void {
  withProvisionerOption(program.command("seed-disk <id>"))
    .description(
      "write an instance's seed as a disk image, for a guest that cannot reach the broker",
    )
    .addOption(
      new Option("--format <name>", "a cidata or a config-2 disk")
        .choices(Object.keys(LAYOUTS))
        .default("nocloud"),
    )
    .requiredOption("--out <file>", "the image, which holds the instance's secrets in clear")
    .option(
      "--expose-attested",
      "write an attested instance too, though any host can read the disk",
    )
    .addOption(jsonOption())
    .action(writeSeedDisk);
}

async function writeSeedDisk(id: string, options: SeedDiskOptions): Promise<void> {
  const { format, out } = options;
  await requireOverwritable(out, "seed disk");
  const [instance, seed] = await readInstance(id);
  if (instance.delivery === "attested" && !options.exposeAttested) {
    throw failed(
      `${id} is attested, to keep its secrets from the host, and a disk would show them; --expose-attested writes it anyway`,
    );
  }
  if (chosenProvisioner(options, instance.selector) === IGNITION) {
    throw failed(
      `${id} boots with Ignition, which would get none of its keys or layers from a seed disk; if its image has cloud-init, add --provisioner cloud-init`,
    );
  }
  const { label, files } = LAYOUTS[format](instance, seed);
  const image = await buildIso(label, files);
  await writeSecretFile(out, image);

  say(
    `Wrote ${out}, a ${label} disk of ${formatBytes(image.length)} with the secrets of ${id} in clear.`,
  );
  if (instance.delivery !== "seed-url")
    say(
      "The disk is for stock cloud-init. It is not signed, and a verifying image does not read it.",
    );
  if (format === "config-drive" && seed["network-config"])
    say(`The guest gets the network-config as ${NETWORK_DROP_IN}, which only cloud-init reads.`);
  printResult(options, { id, format, label, out, size: image.length, revision: seed.revision });
}

async function readInstance(id: string): Promise<[InstanceView, Seed]> {
  const [instance, seed] = await Promise.all([
    api().getInstance(id, { secrets: true }),
    api().getInstanceSeed(id),
  ]);
  // One version's user-data must not share a disk with another's keys.
  if (instance.etag !== seed.etag)
    throw new BootsealError("conflict", `${id} changed while it was being read; try again`);
  return [instance, seed];
}
