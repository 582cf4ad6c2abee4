import { type Command, Option } from "commander";
import { firstFew } from "../../../shared/first-few.ts";
import { STATES, type State } from "../../../shared/instances/life.ts";
import type { InstanceSummary } from "../../../shared/instances/view.ts";
import { api } from "../api-client.ts";
import { wholeRevision } from "../channel/revision.ts";
import {
  type JsonOption,
  once,
  refuseEmptySelector,
  repeated,
  type SelectorOptions,
  selectorFields,
} from "../options.ts";
import { imageText, printResult, shortRevision, table } from "../output.ts";
import { failureText } from "./text.ts";

interface ListOptions extends SelectorOptions, JsonOption {
  state?: State;
  revision?: string;
  long?: boolean;
}

const COLUMNS = ["ID", "STATE", "IMAGE", "REVISION", "HOSTNAME", "REPORTED", "FAILED"];

export function withListOptions(command: Command): Command {
  return command
    .addOption(new Option("--state <state>", "only those in this state").choices(STATES))
    .option("--revision <revision>", "only those on this revision; its start is enough", once)
    .option("--os <id>", "only those with this OS", once)
    .option("--label <name=value>", "only those with this label; may be repeated", repeated)
    .option("-l, --long", "print a table, as in a terminal, where a pipe gets one id a line");
}

export async function list(options: ListOptions): Promise<void> {
  refuseEmptySelector(options);
  const { state, revision, json, long = process.stdout.isTTY && !json } = options;
  const { os, labels } = selectorFields(options);
  const filter = {
    state,
    os,
    labels,
    revision: revision === undefined ? undefined : await wholeRevision(revision),
  };
  // The ids are sorted here, because a filtered list is in order only within each page.
  if (!long) {
    const instances = (await Array.fromAsync(api().listInstances(filter))).sort();
    return printResult(options, { instances }, () => instances);
  }
  const found = await Array.fromAsync(api().listInstanceSummaries(filter));
  const byId = new Map(found.map(({ id, summary }) => [id, summary]));
  const instances = [...byId.keys()].sort();
  const summaries = instances.flatMap((id) => byId.get(id) ?? []);
  printResult(options, { instances, summaries }, () =>
    table([COLUMNS, ...instances.map((id) => rowOf(id, byId.get(id)))]),
  );
}

function rowOf(id: string, summary: InstanceSummary | undefined): string[] {
  if (!summary) return [id, "damaged"];
  return [
    id,
    summary.state,
    imageText(summary.selector),
    shortRevision(summary.revision),
    summary.hostname ?? "-",
    summary.reportedAt?.replace(/\.\d+Z$/, "Z") ?? "-",
    firstFew(summary.failures.map(failureText), 1) || "-",
  ];
}
