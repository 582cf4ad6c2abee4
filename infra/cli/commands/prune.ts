import type { Command } from "commander";
import type { ReplyOf } from "../../../functions/client/types.ts";
import { api } from "../api-client.ts";
import { type JsonOption, jsonOption, wholeNumber } from "../options.ts";
import { counted, printResult, say, shortRevision, table } from "../output.ts";

export function addTo(program: Command): void {
  program
    .command("prune")
    .description("remove the revisions that no instance, channel or recent history needs")
    .option("--dry-run", "show what would go, and remove nothing")
    .option(
      "--keep <count>",
      "how many earlier revisions of each channel stay, to roll back to (default: 10)",
      wholeNumber(0, 1000),
    )
    .addOption(jsonOption())
    .action(prune);
}

async function prune(options: JsonOption & { dryRun?: boolean; keep?: number }): Promise<void> {
  const { dryRun = false, keep } = options;
  let removed: string[] = [];
  let reply: ReplyOf<"prune">;
  do {
    reply = await api().prune({ dryRun, keep });
    removed = removed.concat(reply.removed);
    if (reply.more) say(`Removed ${counted(removed.length, "revision")} so far...`);
  } while (reply.more);
  const { kept } = reply;
  const [gone, stays] = [counted(removed.length, "revision"), kept.length];
  printResult(options, { dryRun, removed, kept }, () => [
    ...table([
      ...kept.map(({ revision, reason }) => [shortRevision(revision), `stays: ${reason}`]),
      ...removed.map((revision) => [shortRevision(revision), dryRun ? "would go" : "removed"]),
    ]),
    dryRun
      ? `This was a dry run: it would remove ${gone}, and keep ${stays}.`
      : `Removed ${gone}, and kept ${stays}.`,
  ]);
}
