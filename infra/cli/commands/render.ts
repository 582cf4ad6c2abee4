import { type Command, Option } from "commander";
import { indexCatalog } from "../../../shared/catalog/select.ts";
import { readableDocument } from "../../../shared/diff/readable.ts";
import type { PlatformData, ReadablePart } from "../../../shared/provisioners/provisioner.ts";
import { RENDERERS, renderPlatformData } from "../../../shared/provisioners/renderers.ts";
import { api } from "../api-client.ts";
import { loadCatalog } from "../catalog-folder.ts";
import { visible } from "../channel/diff-text.ts";
import { type SelectorOptions, selectorOf, withSelector } from "../options.ts";
import { printResult } from "../output.ts";

export interface PrintOptions {
  format: keyof PlatformData;
  readable?: boolean;
}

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

export function formatOption(): Option {
  return new Option("--format <format>", "the document to print")
    .choices(RENDERERS.map(({ document }) => document))
    .default("vendor-data");
}

export function readableOption(): Option {
  return new Option("--readable", "lay the document's parts out for a person");
}

/** Unless it is to be readable, this is byte for byte what the format's unsigned route serves. */
export async function printPlatformData(
  data: PlatformData,
  { format, readable }: PrintOptions,
): Promise<void> {
  if (readable) {
    const lines = readableDocument(data, format).flatMap(partLines).slice(1);
    return printResult({}, undefined, () =>
      lines.length > 0 ? lines : [`The ${format} document is empty.`],
    );
  }
  for (const { document, toDocument } of RENDERERS)
    if (document === format) process.stdout.write(await toDocument(data));
}

/**
 * No line starts with the document's own text, so none can pass for a heading, or for a command to
 * GitHub's runner.
 */
function partLines({ name, kind, text }: ReadablePart): string[] {
  const body = text.replace(/\n$/, "").split("\n");
  return ["", `${kind} ${name}`, ...body.map((line) => `  |${line && " "}${line}`)].map(visible);
}

async function fromCatalog(options: RenderOptions): Promise<PlatformData> {
  const selector = selectorOf(options);
  const { catalog } = await loadCatalog(options.catalog);
  const layers = indexCatalog(catalog)(selector);
  return renderPlatformData(layers.filter((layer) => options.private || !layer.private));
}
