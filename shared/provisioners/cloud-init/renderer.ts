import type { OutliningRenderer } from "../passages.ts";
import { cloudInitOutliner } from "./outliner.ts";
import { renderVendorData } from "./vendor-data.ts";

const KINDS = ["cloud-config", "script", "boothook"];

export const cloudInitRenderer: OutliningRenderer = {
  document: "vendor-data",
  contentType: "text/plain; charset=utf-8",
  owns: ({ kind }) => KINDS.includes(kind),
  renderLayers: (layers, identity) => ({ "vendor-data": renderVendorData(layers, identity) }),
  holdsUserData: false,
  toDocument: (data) => data["vendor-data"],
  outliner: cloudInitOutliner,
};
