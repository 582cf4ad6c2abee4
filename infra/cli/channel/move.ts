import type { Channel } from "../../../functions/client/types.ts";
import { hasCode } from "../../../shared/errors.ts";
import { api } from "../api-client.ts";
import type { JsonOption } from "../options.ts";
import { printResult, say, shortRevision } from "../output.ts";

export type ChannelOptions = JsonOption & { channel: string };

/** Finds a channel that is about to be moved. A damaged one counts as none, as on the broker. */
export function findChannelToMove(name: string): Promise<Channel | undefined> {
  return api()
    .findChannel(name)
    .catch((error) => {
      if (!hasCode(error, "store-damaged")) throw error;
      say(`The channel ${name} cannot be read. Replacing it starts a new history.`);
      return undefined;
    });
}

/** Prints where a channel points, now that it has been moved from `before`. */
export function printMove(
  options: JsonOption,
  before: Channel | undefined,
  { channel, revision }: Channel,
): void {
  const previous = before?.revision ?? null;
  const was = previous ? `, in place of ${shortRevision(previous)}` : "";
  printResult(options, { channel, revision, previous }, () => [
    previous === revision
      ? `${channel} already serves ${revision}`
      : `${channel} now serves ${revision}${was}`,
  ]);
}
