import type { ChannelReply } from "../../../functions/routes/api/channels.ts";
import { BootsealError, hasCode, quoted } from "../../../shared/errors.ts";
import { REVISION } from "../../../shared/store/revisions.ts";
import { apiPath, callApi } from "../api-client.ts";
import type { JsonOption } from "../options.ts";
import { printResult, shortRevision } from "../output.ts";

export function getChannel(name: string): Promise<ChannelReply> {
  return callApi(apiPath`/v1/channels/${name}`);
}

export function findChannel(name: string): Promise<ChannelReply | undefined> {
  return getChannel(name).catch((error) => {
    if (!hasCode(error, "unknown-channel")) throw error;
    return undefined;
  });
}

/** `where` says what `known` is, for the error. */
export function completeRevision(start: string, known: string[], where: string): string {
  // An unset variable in a script would otherwise match any revision.
  if (!start) throw new BootsealError("usage", "the revision is empty");
  if (REVISION.test(start)) return start;
  const [only, other] = new Set(known.filter((it) => it.startsWith(start.toLowerCase())));
  if (only && !other) return only;
  throw new BootsealError(
    "failed",
    `${only ? "more than one" : "no"} revision ${where} starts with ${quoted(start)}`,
  );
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
