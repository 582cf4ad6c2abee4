import type { Layer, LayerFile } from "../../catalog/catalog.ts";
import { isMap, own, type Value, type ValueMap } from "../../yaml/value.ts";

/** The keys that stock cloud-init drops from vendor-data when the tenant uses them too. */
export const STEP_KEYS = ["write_files", "bootcmd", "packages", "runcmd"];

interface MergedConfig {
  /** These are served as cloud-config, which the tenant can override. */
  settings: ValueMap;
  /** These lists are run by modules of their own, beside the tenant's lists. */
  steps: ValueMap;
}

export const isPlainConfig = ({ kind, jinja }: LayerFile): boolean =>
  kind === "cloud-config" && !jinja;
export const isConfigTemplate = ({ kind, jinja }: LayerFile): boolean =>
  kind === "cloud-config" && jinja === true;

type ReadConfig = (file: LayerFile, layer: Layer) => ValueMap;

export const readConfig = (file: LayerFile): ValueMap => JSON.parse(file.content);

/** `read` must return a fresh copy, because merging works in place. */
export function mergeLayers(layers: Layer[], read: ReadConfig = readConfig): MergedConfig {
  const merged: MergedConfig = { settings: {}, steps: {} };
  for (const layer of layers) {
    for (const path of layer.replace) {
      remove(merged.settings, path);
      remove(merged.steps, path);
    }
    for (const file of layer.files.filter(isPlainConfig)) {
      for (const [key, value] of Object.entries(read(file, layer))) {
        const isStep = STEP_KEYS.includes(key) && !layer.overridable;
        mergeMember(isStep ? merged.steps : merged.settings, key, value);
      }
    }
  }
  return merged;
}

function mergeMember(target: ValueMap, key: string, later: Value): void {
  const earlier = own(target, key);
  if (Array.isArray(earlier) && Array.isArray(later)) {
    for (const item of later) earlier.push(item);
  } else if (isMap(earlier) && isMap(later)) {
    for (const [innerKey, value] of Object.entries(later)) mergeMember(earlier, innerKey, value);
  } else {
    target[key] = later;
  }
}

function remove(map: ValueMap, [key = "", ...rest]: string[]): void {
  const member = own(map, key);
  if (rest.length === 0) delete map[key];
  else if (isMap(member)) remove(member, rest);
}
