import type { ChannelReply } from "../../functions/routes/api/channels.ts";
import { hasCode } from "../../shared/errors.ts";
import { apiPath, callApi } from "./api-client.ts";
import type { JsonOption } from "./options.ts";
import { printResult, shortRevision } from "./output.ts";

export function getChannel(name: string): Promise<ChannelReply> {
  return callApi(apiPath`/v1/channels/${name}`);
}

export function findChannel(name: string): Promise<ChannelReply | undefined> {
  return getChannel(name).catch((error) => {
    if (!hasCode(error, "unknown-channel")) throw error;
    return undefined;
  });
}

export function printMove(
  options: JsonOption,
  before: ChannelReply | undefined,
  { channel, revision }: ChannelReply,
): void {
  const previous = before?.revision ?? null;
  const was = previous ? `, in place of ${shortRevision(previous)}` : "";
  printResult(options, { channel, revision, previous }, () => [
    previous === revision
      ? `${channel} already serves ${revision}`
      : `${channel} now serves ${revision}${was}`,
  ]);
}
