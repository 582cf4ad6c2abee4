import type { Command } from "commander";
import { type Explanation, explain } from "../../../shared/check/explain.ts";
import { LABEL_PREFIX } from "../../../shared/selector/selector.ts";
import { loadCatalog } from "../catalog-folder.ts";
import {
  type JsonOption,
  jsonOption,
  type SelectorOptions,
  selectorOf,
  withSelector,
} from "../options.ts";
import { counted, printResult } from "../output.ts";

interface ExplainOptions extends SelectorOptions, JsonOption {
  catalog: string;
  private?: boolean;
  all?: boolean;
}

export function addTo(program: Command): void {
  withSelector(
    program
      .command("explain")
      .description("say which layers apply, who set each value, and what runs when"),
  )
    .option("--catalog <dir>", "the catalog", "catalog")
    .option("--private", "include private layers, as an instance would")
    .option("--all", "also list the layers that do not apply, and why")
    .addOption(jsonOption())
    .action(async (options: ExplainOptions) => {
      const selector = selectorOf(options);
      const { catalog } = await loadCatalog(options.catalog);
      const explanation = explain(catalog, selector, options.private === true);
      const { sections: _, lacking: __, ...facts } = explanation;
      printResult(options, facts, () => describe(explanation, options.all === true));
    });
}

function describe({ layers, lacking, sections }: Explanation, listsAll: boolean): string[] {
  const applied = layers.filter((it) => it.applies);
  const others = layers.filter((it) => !it.applies);
  const hints = [
    lacking.length > 0 && `More could apply with ${lacking.map(optionFor).join(", ")}.`,
    others.length > 0 && !listsAll && "--all says why each other layer does not apply.",
  ];
  const details = {
    ...sections,
    "Layers that do not apply": listsAll ? others.map((it) => `${it.name}: ${it.reason}`) : [],
  };
  return [
    `This image gets ${applied.length} of ${counted(layers.length, "layer")}`,
    ...applied.map(
      ({ name, row }) => `  ${name}${row ? `, with the values of ${row.label} ${row.name}` : ""}`,
    ),
    ...hints.filter((hint) => hint !== false),
    ...Object.entries(details)
      .filter(([, lines]) => lines.length > 0)
      .flatMap(([title, lines]) => ["", title, ...lines.map((line) => `  ${line}`)]),
  ];
}

function optionFor(field: string): string {
  return `--${field.replace(LABEL_PREFIX, "label ")}`;
}
