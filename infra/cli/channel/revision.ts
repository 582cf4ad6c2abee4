import type { Channel } from "../../../functions/client/types.ts";
import { type BootsealError, failed, hasCode, quoted, wrongCall } from "../../../shared/errors.ts";
import { REVISION } from "../../../shared/store/revisions.ts";
import { api } from "../api-client.ts";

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

/** Whether the error says that a channel or its revision is damaged, or the revision is lost. */
export function isDamage(error: unknown): error is BootsealError {
  return hasCode(error, "store-damaged") || hasCode(error, "unknown-revision");
}
