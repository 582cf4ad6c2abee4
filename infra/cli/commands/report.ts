import type { Command } from "commander";
import { withholdLayers } from "../../../shared/catalog/withhold.ts";
import { writeAtomically } from "../../files.ts";
import { api } from "../api-client.ts";
import { loadCatalog } from "../catalog-folder.ts";
import { type DiffOptions, diffChannel, privateOption, revisionOf } from "../channel/diff.ts";
import { healthOfChannels } from "../channel/health.ts";
import { channelOption } from "../options.ts";
import { say } from "../output.ts";
import { requireOverwritable, writeSecretFile } from "../output-file.ts";
import { reportPage } from "../report/page.ts";

export function addTo(program: Command): void {
  program
    .command("report")
    .description(
      "write one HTML page: what each image gets, what would change, and how boots have gone",
    )
    .argument("[dir]", "the catalog", "catalog")
    .requiredOption("--out <file>", "the page")
    .addOption(channelOption())
    .option("--no-diff", "do not ask the broker, as when BOOTSEAL_URL is not set")
    .addOption(privateOption())
    .action(report);
}

async function report(
  folder: string,
  options: DiffOptions & { out: string; diff: boolean },
): Promise<void> {
  await requireOverwritable(options.out, "report");
  const catalog = await revisionOf((await loadCatalog(folder)).catalog);
  const asksBroker = options.diff && Boolean(process.env.BOOTSEAL_URL?.trim());
  const diff = asksBroker
    ? await diffChannel(await api().findChannel(options.channel), catalog, options)
    : undefined;
  // As in the diff, a layer that is private on the channel stays hidden, even if the folder makes
  // it public.
  const secret = [...catalog.layers, ...(diff?.layers ?? [])].filter((layer) => layer.private);
  const layers = await withholdLayers(catalog.layers, options.private ? [] : secret);
  const health = asksBroker ? await healthOfChannels() : undefined;
  const page = await reportPage({ ...catalog, layers }, diff, health, options.private === true);
  if (options.private) await writeSecretFile(options.out, page);
  else await writeAtomically(options.out, page, 0o644);
  say(
    `Wrote ${options.out}${options.diff && !diff ? ", without a diff, since BOOTSEAL_URL is not set" : ""}`,
  );
}
