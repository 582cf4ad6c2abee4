import { toBase64 } from "../../base64.ts";
import { type Bytes, toBytes } from "../../bytes.ts";

/** One Ignition config, as JSON text, and the name of the file that it came from. */
export interface IgnitionConfig {
  name: string;
  config: string;
}

/** The oldest spec, which every Ignition 2 reads. The configs under it keep their own. */
export const IGNITION_SPEC = "3.0.0";

/** A config of Bootseal's own, with these top-level sections. */
export function ignitionConfig(sections: object): string {
  return JSON.stringify({ ignition: { version: IGNITION_SPEC }, ...sections });
}

/** It has no hash or compression, because a tenant who overrides the file would inherit them. */
export function fileEntry(path: string, mode: number, content: string): object {
  return { path, mode, overwrite: true, contents: { source: dataUrl(toBytes(content)) } };
}

export function dataUrl(bytes: Bytes): string {
  return `data:;base64,${toBase64(bytes)}`;
}
