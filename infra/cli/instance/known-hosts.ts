import { isIPv6, SocketAddress } from "node:net";
import { type Command, InvalidArgumentError } from "commander";
import { failed, wrongCall } from "../../../shared/errors.ts";
import type { InstanceView } from "../../../shared/instances/view.ts";
import { wholeNumber } from "../options.ts";
import { say } from "../output.ts";

export interface KnownHostsOptions {
  host?: string[];
  port: number;
}

const SSH_PORT = 22;

export function withKnownHostsOptions(command: Command): Command {
  return command
    .option(
      "--host <name>",
      "the name or address that you give ssh; may be repeated; default: the record's hostname",
      (name, earlier: string[] = []) => [...earlier, parseHost(name)],
    )
    .option("--port <number>", "the port that you give ssh", wholeNumber(1, 65535), SSH_PORT);
}

/**
 * Returns lines for a known_hosts file. The guest supplies only the keys, each of which the broker
 * has reduced to a type and its base64, so it has no say in which host a line is for.
 */
export function knownHostsLines(
  { id, hostname, reusableSeed, status }: InstanceView,
  { host, port }: KnownHostsOptions,
): string[] {
  if (status.state === "pending")
    throw failed(`${id} has not reported its host keys yet; run bootseal instance wait ${id}`);
  if (status.hostKeys.length === 0) throw failed(`${id} has reported, but with no SSH host keys`);
  const hosts = host ?? (hostname && [parseHost(hostname)]);
  if (!hosts) throw wrongCall(`${id} has no hostname; give its name or address with --host`);
  if (reusableSeed) say(`These are the keys of ${id}'s first boot. A fresh disk makes new ones.`);
  const names = hosts.map((name) => (port === SSH_PORT ? name : `[${name}]:${port}`)).join(",");
  return status.hostKeys.map((key) => `${names} ${key}`);
}

/** Spells a host as ssh looks it up. A pattern is refused, since it would cover other hosts. */
function parseHost(name: string): string {
  if (isIPv6(name))
    return name.replace(
      /^[^%]+/,
      (address) => new SocketAddress({ address, family: "ipv6" }).address,
    );
  if (/^\w[\w.-]*$/.test(name)) return name.toLowerCase();
  throw new InvalidArgumentError("It must be one DNS name or IP address, without a port.");
}
