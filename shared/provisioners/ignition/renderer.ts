import { fromBase64 } from "#base64";
import type { OutliningRenderer } from "../passages.ts";
import { ignitionOutliner } from "./outliner.ts";
import { ignitionConfigs, renderIgnition } from "./render.ts";
import { reportConfigs } from "./report.ts";

export const ignitionRenderer: OutliningRenderer = {
  document: "ignition",
  contentType: "application/vnd.coreos.ignition+json",
  owns: ({ kind }) => kind === "ignition",
  renderLayers(layers, identity) {
    const configs = ignitionConfigs(layers);
    // A verifying guest's agent adds these itself. They come first, so that any config can turn the
    // report off.
    const reporting = identity?.hasSeedUrl ? reportConfigs(configs, "seed") : [];
    return { ignition: [...reporting, ...configs] };
  },
  holdsUserData: true,
  toDocument: ({ ignition }, userData) => renderIgnition(ignition, fromBase64(userData ?? "")),
  outliner: ignitionOutliner,
};
