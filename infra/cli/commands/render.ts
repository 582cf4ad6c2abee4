import { type Command, Option } from "commander";
import { indexCatalog } from "../../../shared/catalog/select.ts";
import type { Seed } from "../../../shared/instances/instance.ts";
import type { PlatformData } from "../../../shared/provisioners/provisioner.ts";
import { RENDERERS, renderPlatformData } from "../../../shared/provisioners/renderers.ts";
import { apiPath, callApi } from "../api-client.ts";
import { loadCatalog } from "../catalog-folder.ts";
import { type SelectorOptions, selectorOf, withSelector } from "../options.ts";

export type Format = keyof PlatformData;

interface RenderOptions extends SelectorOptions {
  catalog: string;
  instance?: string;
  private?: boolean;
  format: Format;
}

export function addTo(program: Command): void {
  const forInstance = new Option(
    "--instance <id>",
    "a registered instance's platform data, from the broker",
  );
  withSelector(
    program.command("render").description("print what an image, or a registered instance, gets"),
  )
    .option("--catalog <dir>", "the catalog", "catalog")
    .option("--private", "include private layers, as an instance would")
    .addOption(
      forInstance.conflicts(["catalog", "os", "release", "arch", "variant", "label", "channel"]),
    )
    .addOption(formatOption())
    .action(async (options: RenderOptions) => {
      const data = options.instance
        ? await callApi<Seed>(apiPath`/v1/instances/${options.instance}/seed`)
        : await fromCatalog(options);
      await printPlatformData(data, options.format);
    });
}

export function formatOption(): Option {
  return new Option("--format <format>", "the document to print")
    .choices(RENDERERS.map(({ document }) => document))
    .default("vendor-data");
}

/** Prints, byte for byte, what the unsigned route for that format serves. */
export async function printPlatformData(data: PlatformData, format: Format): Promise<void> {
  for (const { document, toDocument } of RENDERERS)
    if (document === format) process.stdout.write(await toDocument(data));
}

async function fromCatalog(options: RenderOptions): Promise<PlatformData> {
  const selector = selectorOf(options);
  const { catalog } = await loadCatalog(options.catalog);
  const layers = indexCatalog(catalog)(selector);
  return renderPlatformData(layers.filter((layer) => options.private || !layer.private));
}
