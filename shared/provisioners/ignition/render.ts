import { type Bytes, digest, toBytes, toHex } from "../../bytes.ts";
import { filesOf, type Layer } from "../../catalog/catalog.ts";
import { dataUrl, IGNITION_SPEC, type IgnitionConfig } from "./config.ts";

/** How one config names another that is to be merged into it. */
export interface Reference {
  source: string;
  verification: { hash: string };
}

export function ignitionConfigs(layers: Layer[]): IgnitionConfig[] {
  const configs = filesOf(layers, ({ kind }) => kind === "ignition").map(({ name, content }) => ({
    name,
    config: content,
  }));
  return lastOfEach(configs, ({ config }) => config);
}

/** One config that has Ignition merge the others. Later ones win, so the tenant's comes last. */
export async function renderIgnition(configs: IgnitionConfig[], userData?: Bytes): Promise<string> {
  const children = configs.map(({ config }) => toBytes(config));
  // An empty child would make Ignition drop all the others and still succeed.
  if (userData?.length) children.push(userData);
  return mergeOf(await Promise.all(children.map(referenceTo)));
}

export function mergeOf(children: Reference[]): string {
  const merge = lastOfEach(children, (child) => child.verification.hash);
  return JSON.stringify({
    ignition: { version: IGNITION_SPEC, ...(merge.length > 0 && { config: { merge } }) },
  });
}

export async function referenceTo(child: Bytes): Promise<Reference> {
  return {
    source: dataUrl(child),
    verification: { hash: `sha512-${toHex(await digest("SHA-512", child))}` },
  };
}

/** Ignition refuses a repeated source. Keeping the last copy leaves the same config winning. */
function lastOfEach<T>(items: T[], identify: (item: T) => string): T[] {
  const last = new Map(items.map((item) => [identify(item), item]));
  return items.filter((item) => last.get(identify(item)) === item);
}
