import { once } from "node:events";
import { connect, isIP } from "node:net";
import { parseNetworks } from "../../../shared/access/networks.ts";
import { brokerUrl } from "../api-client.ts";
import { failure, ok, type Verdict, warning } from "./finding.ts";
import { throwUnreachable } from "./visit.ts";

const TRUST_PROXY =
  "name the proxy in BOOTSEAL_TRUSTED_PROXIES, and have it append the caller's address to X-Forwarded-For";
const isLoopbackAddress = parseNetworks(["127.0.0.0/8", "::1"]);

/**
 * BOOTSEAL_SEED_NETWORKS is meant to refuse an operator's machine. But if the broker saw a proxy's
 * address or none in place of this machine's, it cannot see a guest's either, and refuses them all.
 */
export async function judgeSeedRefusal(message: string): Promise<Verdict> {
  const seen = /^the address "(.*)"/.exec(message)?.[1] ?? "";
  const closedToAll = failure(`closed to every guest: ${message}`, TRUST_PROXY);
  if (!isIP(seen)) return closedToAll;
  const detail = `closed to this machine: ${message}`;
  // NAT can give this machine any other address, but only a proxy makes it come from loopback.
  if (!isLoopbackAddress(seen)) return ok(detail);
  if (!parseNetworks([seen])(await ownAddress())) return closedToAll;
  return warning(
    detail,
    "a proxy that hides its callers would look the same from here, so run doctor from another machine",
  );
}

/** The address from which this machine connects to the broker's URL. */
async function ownAddress(): Promise<string | undefined> {
  const { hostname, port, protocol } = new URL(brokerUrl());
  const socket = connect(
    Number(port) || (protocol === "https:" ? 443 : 80),
    hostname.replace(/^\[|\]$/g, ""),
  );
  await once(socket, "connect").catch(throwUnreachable);
  const { localAddress } = socket;
  socket.destroy();
  return localAddress;
}
