import type { Channel } from "../../../functions/client/types.ts";
import { failed, hasCode, quoted, wrongCall } from "../../../shared/errors.ts";
import { REVISION } from "../../../shared/store/revisions.ts";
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
export function inHistory(start: string, { history }: Channel): string {
  return completeRevision(
    start.trim(),
    history.map(({ revision }) => revision),
    "in the history",
  );
}

/** Returns the one stored revision that begins with `start`. */
export async function wholeRevision(start: string): Promise<string> {
  if (REVISION.test(start)) return start;
  const stored = await Array.fromAsync(api().listRevisions());
  return completeRevision(start, stored, "on the broker");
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
