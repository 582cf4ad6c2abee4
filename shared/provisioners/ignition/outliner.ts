import type { Layer } from "../../catalog/catalog.ts";
import { measured, toWhole } from "../../pieces.ts";
import type { Outliner, Passages } from "../passages.ts";
import type { IgnitionConfig } from "./config.ts";
import { ignitionConfigs, mergeOf, type Reference, referenceTo } from "./render.ts";

/** Hashes and encodes each config once, however many sets of layers it is in. */
export function ignitionOutliner(passages: Passages): Outliner {
  const abridged = passages.abridger(({ kind, content }) =>
    kind === "ignition" ? passages.mark(content) : content,
  );
  const configsOf = (layers: Layer[]): IgnitionConfig[] => ignitionConfigs(abridged(layers));
  const references = new Map<string, Reference>();

  async function refer({ config }: IgnitionConfig): Promise<Reference> {
    const known = references.get(config);
    if (known) return known;
    const whole = toWhole(measured(passages.fill(config, "plain")));
    const { source, verification } = await referenceTo(whole);
    const reference = { source: passages.mark(source), verification };
    references.set(config, reference);
    return reference;
  }

  return {
    data: (layers) => ({ ignition: configsOf(layers) }),
    document: async (layers) => mergeOf(await Promise.all(configsOf(layers).map(refer))),
  };
}
