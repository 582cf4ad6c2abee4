import type { ReadablePart } from "../provisioner.ts";
import type { IgnitionConfig } from "./config.ts";

export function describeConfigs(configs: IgnitionConfig[]): ReadablePart[] {
  return configs.map(({ name, config }) => ({ name, kind: "ignition", text: spreadOut(config) }));
}

/** Indents a config that was saved on one line. Any other stays as it was written. */
function spreadOut(json: string): string {
  return json.trim().includes("\n") ? json : `${JSON.stringify(JSON.parse(json), null, 2)}\n`;
}
