import type { Command } from "commander";
import { hasCode } from "../../../shared/errors.ts";
import { DEFAULT_CHANNEL } from "../../../shared/selector/selector.ts";
import { api } from "../api-client.ts";
import { type ChannelOptions, printMove } from "../channel/move.ts";
import { promote } from "../channel/promote.ts";
import { inHistory } from "../channel/revision.ts";
import { channelOption, type JsonOption, jsonOption, wholeNumber } from "../options.ts";
import { printResult, shortRevision } from "../output.ts";
import { seconds } from "../waiting.ts";

export function addTo(program: Command): void {
  const add = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .addOption(channelOption())
      .addOption(jsonOption());

  add("promote", "point a channel at what another one serves")
    .option("--from <name>", "the other channel", "canary")
    .option(
      "--revision <revision>",
      "refuse unless the other channel still serves this; its start is enough",
    )
    .option("--force", "promote it despite a failed step, a rollback or a missing label")
    .option(
      "--min-ready <count>",
      "refuse unless this many instances have booted it and reported ready",
      wholeNumber(0, 1_000_000),
    )
    .option("--wait <seconds>", "wait this long for them; alone, it waits for one", seconds)
    .action(promote);

  add("rollback", "take a channel back to its previous revision")
    .option("--to <revision>", "go to this one instead; the start of one in the history is enough")
    .action(async (options: ChannelOptions & { to?: string }) => {
      const before = await api().getChannel(options.channel);
      const revision = options.to === undefined ? undefined : inHistory(options.to, before);
      const body = { revision, expected: before.revision };
      printMove(options, before, await api().rollback(options.channel, body));
    });

  add("history", "list a channel's moves, newest first").action(async (options: ChannelOptions) => {
    const channel = await api().getChannel(options.channel);
    printResult(options, channel, () =>
      channel.history.map(
        ({ at, revision, action, by }) =>
          `${at}  ${shortRevision(revision)}  ${action.padEnd(8)}  ${by}`,
      ),
    );
  });

  program
    .command("channel")
    .description("remove a channel")
    .command("delete <name>")
    .description("delete a channel and its history; its revisions stay until a prune")
    .option("--force", `delete it even if it is ${DEFAULT_CHANNEL}`)
    .addOption(jsonOption())
    .action(deleteChannel);
}

async function deleteChannel(
  name: string,
  options: JsonOption & { force?: boolean },
): Promise<void> {
  const { channel, revision } = await api()
    .getChannel(name)
    .catch((error) => {
      if (!hasCode(error, "store-damaged")) throw error;
      return { channel: name, revision: null };
    });
  await api().deleteChannel(name, { force: options.force });
  printResult(options, { channel, deleted: true, revision }, () =>
    revision
      ? [
          `Deleted ${channel}. Until a prune removes its revision, this brings it back, with a new history:`,
          `  bootseal publish --channel ${channel} --revision ${revision}`,
        ]
      : [`Deleted ${channel}, which could not be read. To get it back, publish its catalog again.`],
  );
}
