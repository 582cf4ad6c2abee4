import { fromBase64 } from "../../shared/base64.ts";
import { selectorFrom, toQuery } from "../../shared/selector/selector.ts";
import type { ImageClaims, InstanceClaims } from "../../shared/signing/claims.ts";
import type { Verified } from "../../shared/signing/verify.ts";
import { credentialOf } from "./credential.ts";
import { fetchImageData, fetchInstanceData, readBroker } from "./exchange.ts";
import { raiseFloor } from "./floors.ts";
import { readImageSelector } from "./os-release.ts";
import { retryUntil } from "./retry.ts";
import { IMAGE_PATHS, type Settings } from "./settings.ts";
import { machineState, type State } from "./state.ts";

/**
 * A verified reply: an image's vendor-data, or an instance's seed, which adds its meta-data,
 * user-data and network config.
 */
export type Reply = Verified<ImageClaims & Partial<InstanceClaims>>;

/** Where a fetch reads and writes, if not in the places that install-guest sets up. */
interface Places {
  trustFile?: string;
  osRelease?: string | undefined;
  state?: State;
}

/** Asks the broker until the deadline, verifies its reply, and remembers the keyset's version. */
export async function fetchReply(
  settings: Settings,
  { trustFile = IMAGE_PATHS.trust, osRelease, state = machineState }: Places = {},
): Promise<Reply> {
  const { channel, labels, deadline } = settings;
  const broker = await readBroker(settings, trustFile, state);
  let reply: Reply;
  if (settings.mode === "datasource") {
    const credential = await credentialOf(settings);
    reply = await retryUntil(deadline, (signal) =>
      fetchInstanceData({ ...broker, signal }, credential),
    );
  } else {
    const fields = { ...(await readImageSelector(osRelease)), channel, labels };
    // This throws for a selector that the broker would refuse, which saves the request.
    selectorFrom(fields);
    reply = await retryUntil(deadline, (signal) =>
      fetchImageData({ ...broker, signal }, toQuery(fields)),
    );
  }
  await raiseFloor(state, reply.voucher);
  return reply;
}

export function userDataOf({ claims }: Reply): Uint8Array {
  return fromBase64(claims["user-data"] ?? "");
}
