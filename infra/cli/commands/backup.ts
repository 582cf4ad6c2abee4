import type { Command } from "commander";
import { type Fault, failed, hasCode, wrongCall } from "../../../shared/errors.ts";
import { keyOf } from "../../../shared/store/layout.ts";
import { REVISIONS } from "../../../shared/store/revisions.ts";
import {
  checkExportFile,
  type ExportedObject,
  readExportFile,
  writeExportFile,
} from "../backup/export-file.ts";
import { showProgress } from "../backup/progress.ts";
import { download, upload, wasPruned } from "../backup/transfer.ts";
import { type JsonOption, jsonOption, repeated } from "../options.ts";
import { counted, printResult } from "../output.ts";
import { requireOutputFile } from "../output-file.ts";

type BackupOptions = JsonOption & { replace?: boolean };
type ImportOptions = BackupOptions & { revive?: string[] };

const FAULTS_SHOWN = 20;
const ALL = "all";

export function addTo(program: Command): void {
  program
    .command("export")
    .description("copy all that a broker stores to a file; needs the secrets scope")
    .argument("<file>", "it will hold user-data and private layers")
    .option("--replace", "replace the file if it exists")
    .addOption(jsonOption())
    .action(exportTo);
  program
    .command("import")
    .description("copy an export into a broker; needs the secrets, publish and instances scopes")
    .argument("<file>", "from bootseal export")
    .option("--replace", "where the broker's revision is damaged, put the file's in its place")
    .option(
      "--revive <object>",
      "undo the broker's change or delete of one, such as instances/web-1, or of all; may be repeated",
      repeated,
    )
    .addOption(jsonOption())
    .action(importFrom);
}

async function exportTo(path: string, options: BackupOptions): Promise<void> {
  const existing = requireOutputFile(path);
  if (existing?.size && !options.replace)
    throw failed(`${path} exists; name another file, or pass --replace`);

  const counts = { revisions: 0, bases: 0, instances: 0, channels: 0 };
  const faults: Fault[] = [];
  const revisions = new Set<string>();
  async function* objects(): AsyncGenerator<ExportedObject> {
    using progress = showProgress("Exported");
    for await (const object of download((fault) => faults.push(fault))) {
      yield object;
      counts[object.kind]++;
      if (object.kind === "revisions") revisions.add(keyOf(object));
      progress.add(object.body.length);
    }
    if (existing?.size) await requireNoLastCopy(path, faults, revisions);
  }
  await writeExportFile(path, objects());
  printResult(options, { ...counts, faults }, () => [
    `${path}: ${counted(counts.revisions, "revision")}, ${counted(counts.instances, "instance")}, ${counted(counts.channels, "channel")}`,
  ]);
  failOn(faults, `left out; ${path} holds all the rest`);
}

/** An earlier export may hold the only whole copy of what the store has since damaged or lost. */
async function requireNoLastCopy(
  path: string,
  faults: Fault[],
  revisions: Set<string>,
): Promise<void> {
  const leftOut = new Map(faults.map((fault) => [fault.field, fault]));
  const held: Fault[] = [];
  const absent: string[] = [];
  await checkExportFile(path, (key) => {
    const fault = leftOut.get(key);
    if (fault) held.push(fault);
    else if (key.startsWith(REVISIONS) && !revisions.has(key)) absent.push(key);
  }).catch((error) => {
    if (!hasCode(error, "invalid-file")) throw error;
  });
  // Only a prune removes a revision, so this also catches a store that was wiped and started again.
  for (const key of absent)
    if (!(await wasPruned(key.slice(REVISIONS.length))))
      held.push({ field: key, message: "the store has lost it, or this is another broker" });
  failOn(
    held,
    `would be lost, so ${path} was not replaced; mend the store with import --replace, or export to another file`,
  );
}

async function importFrom(path: string, options: ImportOptions): Promise<void> {
  const { replace = false } = options;
  const revive = new Set(options.revive);
  // Nothing is sent until the whole file has proved sound.
  let total = 0;
  const unmatched = revive.difference(new Set([ALL]));
  const checksum = await checkExportFile(path, (key) => {
    total++;
    unmatched.delete(key);
  });
  if (unmatched.size > 0)
    throw wrongCall(
      `${path} has no ${[...unmatched].join(", ")}; --revive takes instances/ID, channels/NAME or ${ALL}`,
    );
  const mayRevive = (key: string): boolean => revive.has(ALL) || revive.has(key);

  const counts = { created: 0, unchanged: 0, replaced: 0 };
  const faults: Fault[] = [];
  {
    using progress = showProgress("Imported", total);
    const sent = upload(readExportFile(path), { checksum, replace, mayRevive }, (fault) =>
      faults.push(fault),
    );
    for await (const { outcome, body } of sent) {
      counts[outcome]++;
      progress.add(body.length);
    }
  }
  printResult(options, { ...counts, faults }, () => [
    `${counts.created} created, ${counts.unchanged} already there, ${counts.replaced} replaced`,
  ]);
  failOn(
    faults,
    `not imported; --revive OBJECT or --revive ${ALL} undoes a change or a delete, and --replace mends a damaged revision`,
  );
}

function failOn(faults: Fault[], what: string): void {
  if (faults.length === 0) return;
  const more = faults.length > FAULTS_SHOWN ? "; --json lists them all" : "";
  throw failed(`${counted(faults.length, "object")} ${what}${more}`, {
    faults: faults.slice(0, FAULTS_SHOWN),
  });
}
