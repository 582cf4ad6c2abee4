import type { Command } from "commander";
import { textsOf } from "../../../functions/checker/result.ts";
import type { Revision } from "../../../functions/client/types.ts";
import { failed, wrongCall } from "../../../shared/errors.ts";
import { api } from "../api-client.ts";
import { loadForGuests } from "../catalog-folder.ts";
import { diffChannel, getRevision, revisionOf } from "../channel/diff.ts";
import { summaryText } from "../channel/diff-text.ts";
import { type ChannelOptions, findChannelToMove, printMove } from "../channel/move.ts";
import { isDamage, wholeRevision } from "../channel/revision.ts";
import { channelOption, jsonOption } from "../options.ts";
import { printResult, say } from "../output.ts";

type Options = ChannelOptions & { revision?: string; allowEmpty?: boolean; dryRun?: boolean };

export function addTo(program: Command): void {
  program
    .command("publish")
    .description("check a catalog, store it on the broker, and point a channel at it")
    .argument("[dir]", "the catalog (default: catalog)")
    .option("--revision <revision>", "publish this stored revision instead; its start is enough")
    .addOption(channelOption())
    .option("--dry-run", "show the summary, and store nothing")
    .option("--allow-empty", "publish a catalog that has no layers")
    .addOption(jsonOption())
    .action(publish);
}

async function publish(folder: string | undefined, options: Options): Promise<void> {
  const { next, files } = await whatToPublish(folder, options);
  if (next.layers.length === 0 && !options.allowEmpty) {
    throw failed("this would leave every image with nothing; pass --allow-empty if that is meant");
  }
  const before = await findChannelToMove(options.channel);
  if (options.dryRun) {
    const diff = await diffChannel(before, next, options);
    return printResult(options, diff, () => [
      ...summaryText(diff),
      "This was a dry run: nothing was published.",
    ]);
  }
  if (before?.revision !== next.revision) {
    say(...(await diffChannel(before, next, options).then(summaryText, excuseDamage)));
  }
  const { revision } = files ? await api().createRevision({ files: textsOf(files) }) : next;
  const expected = before?.revision ?? null;
  printMove(options, before, await api().publish(options.channel, { revision, expected }));
}

/** Returns the revision, with the files to upload if it comes from a folder. */
async function whatToPublish(
  folder: string | undefined,
  options: Options,
): Promise<{ next: Revision; files?: Map<string, Uint8Array> }> {
  if (options.revision === undefined) {
    const { files, catalog } = await loadForGuests(folder ?? "catalog");
    return { next: await revisionOf(catalog), files };
  }
  if (folder !== undefined) throw wrongCall("give --revision or a catalog, not both");
  return { next: await getRevision(await wholeRevision(options.revision), options) };
}

/**
 * Turns an unreadable revision into a message. Publishing is how an operator replaces a damaged
 * revision, so the damage must not stop it.
 */
function excuseDamage(error: unknown): string[] {
  if (!isDamage(error)) throw error;
  return [`There is no summary, since the channel's revision cannot be read: ${error.message}`];
}
