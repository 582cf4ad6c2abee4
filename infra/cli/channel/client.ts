import type { ChannelReply } from "../../../functions/routes/api/channels.ts";
import { failed, hasCode, quoted, wrongCall } from "../../../shared/errors.ts";
import { REVISION } from "../../../shared/store/revisions.ts";
import { type ApiCall, apiPath, callApi, findInApi, listAll } from "../api-client.ts";
import type { JsonOption } from "../options.ts";
import { printResult, say, shortRevision } from "../output.ts";

export type ChannelOptions = JsonOption & { channel: string };

export function getChannel(name: string): Promise<ChannelReply> {
  return callApi(apiPath`/v1/channels/${name}`);
}

export function findChannel(name: string): Promise<ChannelReply | undefined> {
  return findInApi(apiPath`/v1/channels/${name}`, "unknown-channel");
}

/** Finds a channel that is about to be moved. A damaged one counts as none, as on the broker. */
export function findChannelToMove(name: string): Promise<ChannelReply | undefined> {
  return findChannel(name).catch((error) => {
    if (!hasCode(error, "store-damaged")) throw error;
    say(`The channel ${name} cannot be read. Replacing it starts a new history.`);
    return undefined;
  });
}

/**
 * Returns the one revision in `known` that begins with `start`. `where` describes that list in an
 * error, as in "on the broker".
 */
function completeRevision(start: string, known: string[], where: string): string {
  // An unset variable in a script would otherwise match any revision.
  if (!start) throw wrongCall("the revision is empty");
  if (REVISION.test(start)) return start;
  const [only, other] = new Set(known.filter((it) => it.startsWith(start.toLowerCase())));
  if (only && !other) return only;
  throw failed(`${only ? "more than one" : "no"} revision ${where} starts with ${quoted(start)}`);
}

/** Returns the one revision in a channel's history that begins with `start`. */
export function inHistory(start: string, { history }: ChannelReply): string {
  return completeRevision(
    start.trim(),
    history.map(({ revision }) => revision),
    "in the history",
  );
}

/** Returns the one stored revision that begins with `start`. */
export async function wholeRevision(start: string): Promise<string> {
  if (REVISION.test(start)) return start;
  const stored = await Array.fromAsync(listAll("/v1/revisions", "revisions"));
  return completeRevision(start, stored, "on the broker");
}

/**
 * Points a channel at another revision, and prints the result. Without an `action` the move is a
 * publish. The broker refuses it if someone else has moved the channel since `before` was read.
 */
export async function moveChannel(
  options: ChannelOptions,
  before: ChannelReply | undefined,
  body: object,
  action?: "promote" | "rollback",
  call: ApiCall = {},
): Promise<void> {
  const previous = before?.revision ?? null;
  const { channel, revision } = await callApi<ChannelReply>(
    apiPath`/v1/channels/${options.channel}` + (action ? `/${action}` : ""),
    { ...call, method: action ? "POST" : "PUT", body: { ...body, expected: previous } },
  );
  const was = previous ? `, in place of ${shortRevision(previous)}` : "";
  printResult(options, { channel, revision, previous }, () => [
    previous === revision
      ? `${channel} already serves ${revision}`
      : `${channel} now serves ${revision}${was}`,
  ]);
}
