import { jsonSize } from "../../bytes.ts";
import type { Provisioner } from "../provisioner.ts";
import { likelyCombinations } from "./check/combinations.ts";
import { checkIgnition } from "./check/config.ts";
import { checkMerges } from "./check/merge-check.ts";
import { isButane, nameStranger, TRANSPILE } from "./check/strangers.ts";
import { validator } from "./check/validator.ts";
import { describeConfigs } from "./describe.ts";
import { identityConfigs } from "./identity.ts";
import { ignitionConfigs } from "./render.ts";
import { ignitionRenderer } from "./renderer.ts";

const kind = "ignition";

export const ignition: Provisioner = {
  ...ignitionRenderer,
  marking: "name it *.ign",
  nameStranger,
  recognises: (name) => /\.ign$/i.test(name),
  checkFile(name, source) {
    if (!isButane(source.text))
      return {
        source,
        compiled: { name, kind, content: source.text },
        tree: checkIgnition(source),
      };
    source.error(0, "this is a Butane config, which Ignition cannot read", TRANSPILE);
    return { source };
  },
  startCheck: () => ({
    checkTogether: (layers, images) => checkMerges(likelyCombinations(layers, images)),
  }),
  validators: [validator],
  sizeOf: (layer) => jsonSize(ignitionConfigs([layer])),
  renderIdentity: (identity) => ({
    files: Object.entries(identityConfigs(identity)).flatMap(([name, content]) =>
      content ? [{ name, kind, content }] : [],
    ),
    replace: [],
  }),
  describe: (layers) => describeConfigs(ignitionConfigs(layers)),
  describeDocument: (data) => describeConfigs(data.ignition),
  describeFile: ({ content }) => content,
  // Of two equal configs only the later is served, so each claims its own text.
  claimsOf: ({ files }) => files.filter(ignitionRenderer.owns).map((it) => [it.content, "whole"]),
  explain(layers) {
    const names = ignitionConfigs(layers).map(({ name }) => name);
    return { ignition: names, sections: { "Ignition configs, of which later ones win": names } };
  },
};
