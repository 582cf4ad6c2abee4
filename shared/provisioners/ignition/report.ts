import { toBytes } from "../../bytes.ts";
import { cksum } from "./cksum.ts";
import { fileEntry, type IgnitionConfig, ignitionConfig, serviceEntry } from "./config.ts";
import script from "./report.sh";

// This is under /etc, since a tenant may mount another file system over what Ignition put in /var.
const FOLDER = "/etc/bootseal-report";

/** Who sends a guest's report: curl, to the seed URL, or bootseal-guest. */
type Sender = "seed" | "agent";

type Listed<Item> = Item[] | null;
interface UnitFile {
  name: string;
  contents?: string | null;
}
interface Unit extends UnitFile {
  enabled?: boolean | null;
  mask?: boolean | null;
  dropins?: Listed<UnitFile>;
}
/** The parts of a checked config that can bring a unit. */
interface Sections {
  systemd?: { units?: Listed<Unit> } | null;
  storage?: { files?: Listed<{ path: string }>; links?: Listed<{ path: string }> } | null;
}

/**
 * Returns the configs that make a guest report. The first is the same for every guest, and the
 * second tells it which units are those of `platform`.
 */
export function reportConfigs(platform: IgnitionConfig[], sender: Sender): IgnitionConfig[] {
  const lines = new Set(platform.flatMap(({ config }) => unitLines(JSON.parse(config))));
  const list = fileEntry(`${FOLDER}/platform`, 0o600, [...lines, ""].join("\n"));
  return [
    { name: "@report/service.ign", config: serviceConfig(sender) },
    { name: "@report/units.ign", config: ignitionConfig({ storage: { files: [list] } }) },
  ];
}

function serviceConfig(sender: Sender): string {
  // A simple service has started as soon as it runs, so it can wait for the boot to end without
  // holding it up. The dash keeps it from ever counting as failed.
  const service = serviceEntry("bootseal-report.service", [
    "[Unit]",
    "Description=Report to Bootseal how provisioning ended",
    `ConditionPathExists=${FOLDER}/report.json`,
    "[Service]",
    "Type=simple",
    `WorkingDirectory=${FOLDER}`,
    `ExecStart=-/bin/sh report.sh ${sender}`,
  ]);
  // The empty files replace whatever an earlier run of Ignition on this disk left unsent.
  const files = Object.entries({
    "report.sh": script,
    merged: "",
    "seed-url": "",
    "report.json": "",
  });
  return ignitionConfig({
    storage: { files: files.map(([name, text]) => fileEntry(`${FOLDER}/${name}`, 0o600, text)) },
    systemd: { units: [service] },
  });
}

/**
 * Lists a config's units by name, and its files in systemd's and Podman's folders by path. Each
 * unit file and drop-in also gets a checksum, by which the guest sees that a tenant has replaced
 * it.
 */
function unitLines({ systemd, storage }: Sections): string[] {
  const units = systemd?.units ?? [];
  const nodes = [...(storage?.files ?? []), ...(storage?.links ?? [])];
  const isOnlyTurnedOff = (unit: Unit): boolean =>
    (unit.mask === true || unit.enabled === false) && !unit.contents && !unit.dropins?.length;
  return [
    ...units.filter((unit) => !isOnlyTurnedOff(unit)).map(({ name }) => name),
    ...nodes.map(({ path }) => path).filter((path) => path.includes("/systemd/")),
    ...units
      .flatMap((unit) => [unit, ...(unit.dropins ?? [])])
      .flatMap(({ name, contents }) =>
        typeof contents === "string" ? [`${cksum(toBytes(contents))} ${name}`] : [],
      ),
  ];
}
