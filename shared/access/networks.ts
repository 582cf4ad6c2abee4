import ipaddr from "ipaddr.js";
import { quoted } from "../errors.ts";

/**
 * Tells whether an address is in any of a list of networks. Text that is not an address is in none.
 */
export type Networks = (address: string | undefined) => boolean;

type Network = [ipaddr.IPv4 | ipaddr.IPv6, number];

export function parseNetworks(entries: string[]): Networks {
  const networks = entries.map(parseNetwork);
  return (text) => {
    const address = networks.length > 0 && text ? parseAddress(text) : undefined;
    return networks.some(
      (network) => address?.kind() === network[0].kind() && address.match(network),
    );
  };
}

/** Returns the address in one entry of X-Forwarded-For, without its port and brackets. */
export function withoutPort(entry: string): string {
  return entry.trim().replace(/^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/, "$1$2");
}

function parseNetwork(entry: string): Network {
  const [, base = "", length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(entry) ?? [];
  const address = parseAddress(base);
  const bits = address?.kind() === "ipv4" ? 32 : 128;
  const prefix = length === undefined ? bits : Number(length);
  if (address && prefix <= bits) return [address, prefix];
  throw new Error(`${quoted(entry)} is not a network such as 10.0.0.0/8 or fd00::/8`);
}

function parseAddress(text: string): Network[0] | undefined {
  // ipaddr.js also accepts 10.1 as 10.0.0.1, and reads 010.0.0.1 as octal. Nobody means those, so
  // only four plain decimal numbers pass.
  const isPlain = ipaddr.IPv6.isValid(text) || ipaddr.IPv4.isValidFourPartDecimal(text);
  return isPlain ? ipaddr.process(text) : undefined;
}
