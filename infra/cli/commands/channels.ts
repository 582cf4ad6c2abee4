import type { Command } from "commander";
import type { ChannelReply } from "../../../functions/routes/api/channels.ts";
import { BootsealError, quoted } from "../../../shared/errors.ts";
import { REVISION } from "../../../shared/store/revisions.ts";
import { apiPath, callApi } from "../api-client.ts";
import { findChannel, getChannel, printMove } from "../channel-client.ts";
import { channelOption, type JsonOption, jsonOption } from "../options.ts";
import { printResult, shortRevision } from "../output.ts";

type ChannelOptions = JsonOption & { channel: string };

export function addChannelCommands(program: Command): void {
  const add = (name: string, description: string): Command =>
    program.command(name).description(description).addOption(channelOption()).addOption(jsonOption());

  add("promote", "point a channel at what another one serves")
    .option("--from <name>", "the other channel", "canary")
    .action(async (options: ChannelOptions & { from: string }) => {
      const before = await findChannel(options.channel);
      await move(options, before, "promote", { from: options.from });
    });

  add("rollback", "take a channel back to its previous revision")
    .option("--to <revision>", "go to this one instead; the start of one in the history is enough")
    .action(async (options: ChannelOptions & { to?: string }) => {
      const before = await getChannel(options.channel);
      await move(options, before, "rollback", {
        revision: options.to && completeRevision(options.to, before),
      });
    });

  add("history", "list a channel's moves, newest first").action(async (options: ChannelOptions) => {
    const channel = await getChannel(options.channel);
    printResult(options, channel, () =>
      channel.history.map(
        ({ at, revision, action, by }) => `${at}  ${shortRevision(revision)}  ${action.padEnd(8)}  ${by}`,
      ),
    );
  });
}

async function move(
  options: ChannelOptions,
  before: ChannelReply | undefined,
  action: string,
  body: object,
): Promise<void> {
  const call = { method: "POST", body: { ...body, expected: before?.revision ?? null } } as const;
  printMove(options, before, await callApi(apiPath`/v1/channels/${options.channel}/${action}`, call));
}

function completeRevision(start: string, { history }: ChannelReply): string {
  if (REVISION.test(start)) return start;
  const [only, other] = new Set(
    history.map(({ revision }) => revision).filter((it) => it.startsWith(start.toLowerCase())),
  );
  if (only && !other) return only;
  throw new BootsealError(
    "failed",
    `${only ? "more than one" : "no"} revision in the history starts with ${quoted(start)}`,
  );
}
