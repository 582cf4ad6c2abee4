import { type CallOptions, poll } from "../../../functions/client/retry.ts";
import type { Channel } from "../../../functions/client/types.ts";
import { hasCode } from "../../../shared/errors.ts";
import { api } from "../api-client.ts";
import { waiting } from "../waiting.ts";
import { type ChannelOptions, findChannelToMove, printMove } from "./move.ts";
import { inHistory } from "./revision.ts";

interface PromoteOptions extends ChannelOptions {
  from: string;
  revision?: string;
  force?: boolean;
  minReady?: number;
  wait?: number;
}

/** The broker decides whether enough instances are ready, so --wait keeps asking it. */
export async function promote(options: PromoteOptions): Promise<void> {
  const { from, force, wait, minReady = wait === undefined ? undefined : 1 } = options;
  // Both channels are read once, so that the broker refuses if either moves during the wait.
  const before = await findChannelToMove(options.channel);
  const source = await api().getChannel(from);
  const revision = inHistory(options.revision ?? source.revision, source);
  const body = { from, revision, force, minReady: minReady || undefined };
  const move = async (seen: Channel | undefined, call?: CallOptions): Promise<void> => {
    const expected = seen?.revision ?? null;
    printMove(options, seen, await api().promote(options.channel, { ...body, expected }, call));
  };
  if (wait === undefined) return move(before);

  await poll("too-few-ready", waiting(wait), (call) =>
    move(before, call).catch(async (error) => {
      // An earlier attempt may have moved the channel, and lost its reply in an outage.
      const now = hasCode(error, "conflict") ? await api().findChannel(options.channel) : undefined;
      if (now?.revision !== revision) throw error;
      return move(now, call);
    }),
  );
}
