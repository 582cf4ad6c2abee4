import { IGNITION_SPEC } from "../../provisioners/ignition/config.ts";

// Ignition fails on this source, since its content is no config.
const NO_SOURCE = "data:,this-image-lacks-bootseal-guest";
// KubeVirt allows no more bytes than this inline in a manifest, so no stub is longer.
const LONGEST_INLINE_DATA = 2048;

/**
 * Returns the stub: the small config that a patched VM has in place of its own. It sends Ignition
 * to the seed URL. Without a seed URL, the config comes from bootseal-guest and Ignition never
 * reads the stub. An image that lacks the agent does read it, and stops instead of booting with no
 * config.
 */
export function ignitionStub(seedUrl: string | undefined): string {
  const source = seedUrl === undefined ? NO_SOURCE : `${seedUrl}ignition`;
  return JSON.stringify({ ignition: { version: IGNITION_SPEC, config: { replace: { source } } } });
}

/**
 * A stub must not be imported as user-data, or the seed would tell Ignition to fetch that same seed
 * without end.
 */
export function isIgnitionStub(userData: Uint8Array): boolean {
  const text = new TextDecoder().decode(userData.subarray(0, LONGEST_INLINE_DATA));
  const [, seedUrl] = /"(http[^"]*\/seed\/[\w.-]+\/)ignition"/.exec(text) ?? [];
  return text === ignitionStub(seedUrl);
}
