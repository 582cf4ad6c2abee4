import { cloudConfig } from "./catalog.ts";

/** The files of a layer that holds one cloud-config. */
export const layer = (name, manifest, config) => ({
  [`${name}/layer.yaml`]: manifest,
  [`${name}/config.yaml`]: cloudConfig(config),
});
