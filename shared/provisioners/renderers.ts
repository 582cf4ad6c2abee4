import type { Layer } from "../catalog/catalog.ts";
import { cloudInitRenderer } from "./cloud-init/renderer.ts";
import type { Identity } from "./identity.ts";
import { ignitionRenderer } from "./ignition/renderer.ts";
import type { OutliningRenderer } from "./passages.ts";
import type { PlatformData } from "./provisioner.ts";

export const RENDERERS: OutliningRenderer[] = [cloudInitRenderer, ignitionRenderer];

export function renderPlatformData(layers: Layer[], identity?: Identity): PlatformData {
  return Object.assign({}, ...RENDERERS.map((it) => it.renderLayers(layers, identity)));
}
