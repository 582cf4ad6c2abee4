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

/**
 * The entry has no hash or compression, since a tenant who overrides the file would inherit them.
 */
export function fileEntry(path: string, mode: number, content: string): object {
  return { path, mode, overwrite: true, contents: { source: dataUrl(toBytes(content)) } };
}

/** An enabled service that starts at every boot. `lines` are its [Unit] and [Service] sections. */
export function serviceEntry(name: string, lines: string[]): object {
  const contents = [...lines, "[Install]", "WantedBy=multi-user.target\n"].join("\n");
  return { name, enabled: true, contents };
}

export function dataUrl(bytes: Bytes): string {
  return `data:;base64,${toBase64(bytes)}`;
}
