import { hasCode } from "../../../shared/errors.ts";
import type { ApiCall } from "../api-client.ts";
import { NotYet, poll } from "../poll.ts";
import {
  type ChannelOptions,
  findChannel,
  findChannelToMove,
  getChannel,
  inHistory,
  moveChannel,
} from "./client.ts";

interface PromoteOptions extends ChannelOptions {
  from: string;
  revision?: string;
  force?: boolean;
  minReady?: number;
  wait?: number;
}

/** The broker holds the gate, so waiting is asking it again until it stops saying "too few". */
export async function promote(options: PromoteOptions): Promise<void> {
  const { from, force, wait, minReady = wait === undefined ? undefined : 1 } = options;
  // Both channels are read once, so that the broker refuses if either moves during the wait.
  const before = await findChannelToMove(options.channel);
  const source = await getChannel(from);
  const revision = inHistory(options.revision ?? source.revision, source);
  const body = { from, revision, force, minReady: minReady || undefined };
  const move = (expected: typeof before, call?: ApiCall): Promise<void> =>
    moveChannel(options, expected, body, "promote", call);
  if (wait === undefined) return move(before);

  await poll(wait, (call) =>
    move(before, call).catch(async (error) => {
      if (hasCode(error, "too-few-ready")) throw new NotYet(error.code, error.message);
      // An earlier attempt may have moved the channel, and lost its reply in an outage.
      const now = hasCode(error, "conflict") ? await findChannel(options.channel) : undefined;
      if (now?.revision !== revision) throw error;
      return move(now, call);
    }),
  );
}
