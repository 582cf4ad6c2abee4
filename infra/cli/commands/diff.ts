import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { Revision } from "../../../functions/client/types.ts";
import { wrongCall } from "../../../shared/errors.ts";
import { api } from "../api-client.ts";
import { loadCatalog } from "../catalog-folder.ts";
import {
  type DiffOptions,
  diffChannel,
  getRevision,
  privateOption,
  revisionOf,
} from "../channel/diff.ts";
import { diffText } from "../channel/diff-text.ts";
import { wholeRevision } from "../channel/revision.ts";
import { channelOption, type JsonOption, jsonOption } from "../options.ts";
import { printResult } from "../output.ts";

type Options = DiffOptions & JsonOption & { from?: string; exitCode?: boolean };

export function addTo(program: Command): void {
  program
    .command("diff")
    .description("show what a catalog or a revision would change, against what a channel serves")
    .argument(
      "[dir-or-revision]",
      "a catalog, or a stored revision or its start (default: catalog)",
    )
    .option("--from <name>", "take the revision that this channel serves, as promote would")
    .addOption(channelOption())
    .addOption(privateOption())
    .option("--exit-code", "exit with 1 if anything changes")
    .addOption(jsonOption())
    .action(async (subject: string | undefined, options: Options) => {
      const next = await resolve(subject, options);
      const diff = await diffChannel(await api().findChannel(options.channel), next, options);
      printResult(options, diff, () => diffText(diff));
      if (options.exitCode && diff.changed) process.exitCode = 1;
    });
}

async function resolve(subject: string | undefined, options: Options): Promise<Revision> {
  if (options.from !== undefined) {
    if (subject !== undefined) throw wrongCall("give --from or what to compare, not both");
    return getRevision((await api().getChannel(options.from)).revision, options);
  }
  if (subject === undefined || existsSync(subject) || !/^[0-9a-f]{4,64}$/i.test(subject)) {
    return revisionOf((await loadCatalog(subject ?? "catalog")).catalog);
  }
  return getRevision(await wholeRevision(subject), options);
}
