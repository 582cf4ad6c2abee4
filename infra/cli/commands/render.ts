import { type Command, Option } from "commander";
import { indexCatalog } from "../../../shared/catalog/select.ts";
import type { PlatformData } from "../../../shared/provisioners/provisioner.ts";
import { renderPlatformData } from "../../../shared/provisioners/renderers.ts";
import { api } from "../api-client.ts";
import { loadCatalog } from "../catalog-folder.ts";
import { type SelectorOptions, selectorOf, withSelector } from "../options.ts";
import {
  formatOption,
  type PrintOptions,
  printPlatformData,
  readableOption,
} from "../platform-data.ts";

interface RenderOptions extends SelectorOptions, PrintOptions {
  catalog: string;
  instance?: string;
  private?: boolean;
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
    .addOption(readableOption())
    .action(async (options: RenderOptions) => {
      const data = options.instance
        ? await api().getInstanceSeed(options.instance)
        : await fromCatalog(options);
      await printPlatformData(data, options);
    });
}

async function fromCatalog(options: RenderOptions): Promise<PlatformData> {
  const selector = selectorOf(options);
  const { catalog } = await loadCatalog(options.catalog);
  const layers = indexCatalog(catalog).select(selector);
  return renderPlatformData(layers.filter((layer) => options.private || !layer.private));
}
