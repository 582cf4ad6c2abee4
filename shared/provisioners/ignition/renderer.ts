import { fromBase64 } from "../../base64.ts";
import type { Renderer } from "../provisioner.ts";
import { ignitionConfigs, renderIgnition } from "./render.ts";

export const ignitionRenderer: Renderer = {
  document: "ignition",
  contentType: "application/vnd.coreos.ignition+json",
  owns: ({ kind }) => kind === "ignition",
  renderLayers: (layers) => ({ ignition: ignitionConfigs(layers) }),
  holdsUserData: true,
  toDocument: ({ ignition }, userData) => renderIgnition(ignition, fromBase64(userData ?? "")),
};
