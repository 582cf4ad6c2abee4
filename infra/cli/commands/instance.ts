import { type Command, Option } from "commander";
import { wrongCall } from "../../../shared/errors.ts";
import { DELIVERIES } from "../../../shared/instances/record.ts";
import type { InstanceView } from "../../../shared/instances/view.ts";
import { requireOs, selectorFrom } from "../../../shared/selector/selector.ts";
import type { ImportedMachine } from "../../../shared/sources/kubevirt/record.ts";
import { api, asSent } from "../api-client.ts";
import { type AzureOptions, importAzure, withAzureOptions } from "../instance/azure.ts";
import {
  type KnownHostsOptions,
  knownHostsLines,
  withKnownHostsOptions,
} from "../instance/known-hosts.ts";
import {
  importKubeVirt,
  type KubeVirtOptions,
  printKubeVirtChange,
  withKubeVirtOption,
} from "../instance/kubevirt.ts";
import { list, withListOptions } from "../instance/list.ts";
import { type PatchOptions, patchFromOptions, withPatchOptions } from "../instance/patch.ts";
import { type ProvisionerOption, withProvisionerOption } from "../instance/provisioner.ts";
import { type RecordOptions, recordFromOptions, withRecordOptions } from "../instance/record.ts";
import { forClient, type SaveOptions, saveRecord } from "../instance/save.ts";
import { describe, warningsIn, whatToPaste } from "../instance/text.ts";
import { wait } from "../instance/wait.ts";
import { type JsonOption, jsonOption } from "../options.ts";
import { counted, printResult, say, shortRevision } from "../output.ts";
import { seconds } from "../waiting.ts";

type WriteOptions = RecordOptions & AzureOptions & KubeVirtOptions & ProvisionerOption & JsonOption;

export function addTo(program: Command): void {
  const instance = program
    .command("instance")
    .description("register, change and inspect instances");
  const add = (usage: string, description: string): Command =>
    instance.command(usage).description(description).addOption(jsonOption());
  const addWriter = (usage: string, description: string, needsDelivery = false): Command =>
    withProvisionerOption(
      withKubeVirtOption(withAzureOptions(withRecordOptions(add(usage, description)))),
    ).addOption(
      new Option("--delivery <kind>", "how the guest gets its data; it cannot change later")
        .choices(DELIVERIES)
        .makeOptionMandatory(needsDelivery),
    );

  addWriter("put <id>", "create an instance", true)
    .option("--replace", "if the id exists, replace its whole record and its token")
    .action(put);

  withPatchOptions(
    addWriter("update <id>", "change the fields that you name, and keep the rest and the token"),
  ).action(update);

  withPatchOptions(
    addWriter(
      "rebuild <id>",
      "prepare for a fresh disk: an update, with the channel's revision and a new token",
    ),
  ).action(rebuild);

  add("get <id>", "show an instance, and what its guest has reported")
    .option(
      "--secrets",
      "with --json: include user-data, network-config, platform files and the password hash",
    )
    .action(async (id: string, options: JsonOption & { secrets?: boolean }) => {
      const view = asSent(await api().getInstance(id, { secrets: options.secrets }));
      printResult(options, view, () => describe(view));
    });

  add("wait <id>", "wait for the guest's report; exit with 0 only if it is ready")
    .option("--timeout <seconds>", "give up after this long", seconds, 900)
    .action(wait);

  withKnownHostsOptions(
    add("known-hosts <id>", "print the guest's SSH host keys, as lines for known_hosts"),
  ).action(async (id: string, options: KnownHostsOptions & JsonOption) => {
    const lines = knownHostsLines(await api().getInstance(id), options);
    printResult(options, { id, lines }, () => lines);
  });

  withListOptions(add("list", "list the instances, or those that pass every filter")).action(list);

  add("delete <id>", "delete an instance").action(async (id: string, options: JsonOption) => {
    await api().deleteInstance(id);
    printResult(options, { id, deleted: true }, () => [`Deleted ${id}`]);
  });

  add("token <id>", "replace an instance's token").action(
    async (id: string, options: JsonOption) => {
      const view = asSent(await api().replaceInstanceToken(id));
      printResult(options, view, () => whatToPaste(view));
    },
  );
}

async function put(id: string, options: WriteOptions & SaveOptions): Promise<void> {
  const kubeVirt = await importKubeVirt(id, options);
  const record = await recordFromOptions(options, kubeVirt?.record ?? (await importAzure(options)));
  // A bad selector is a usage error, so it is reported without asking the broker.
  requireOs(selectorFrom(record.selector));
  const view = await saveRecord(id, record, options);
  printSaved("Saved", view, kubeVirt, options);
  if (options.replace) sayTokenIsNew(view);
}

async function update(id: string, options: WriteOptions & PatchOptions): Promise<void> {
  const { body, kubeVirt } = await readChange(id, options);
  if (Object.keys(body).length === 0 && !(options.unset || options.patch || kubeVirt))
    throw wrongCall("name something to change; --help lists the options");
  const view = await api().updateInstance(id, forClient(body));
  printSaved("Updated", view, kubeVirt, options);
  if (view.status.seed === "closed")
    say(`Its seed is closed, so no guest gets this until you run bootseal instance rebuild ${id}.`);
}

async function rebuild(id: string, options: WriteOptions & PatchOptions): Promise<void> {
  const { body, kubeVirt } = await readChange(id, options);
  const view = await api().rebuildInstance(id, forClient(body));
  printSaved("Rebuilt", view, kubeVirt, options);
  sayTokenIsNew(view);
}

async function readChange(
  id: string,
  options: WriteOptions & PatchOptions,
): Promise<{ body: Record<string, unknown>; kubeVirt: ImportedMachine | undefined }> {
  const current = await api().getInstance(id);
  const kubeVirt = await importKubeVirt(id, options, current);
  const imported = kubeVirt?.record ?? (await importAzure(options));
  return { body: await patchFromOptions(options, imported, current), kubeVirt };
}

function printSaved(
  verb: string,
  view: InstanceView,
  kubeVirt: ImportedMachine | undefined,
  options: WriteOptions,
): void {
  say(
    `${verb} ${view.id}, with ${counted(view.layers.length, "layer")} of revision ${shortRevision(view.revision)}.`,
    ...warningsIn(view).map((warning) => `Warning: ${warning}`),
  );
  if (kubeVirt) printKubeVirtChange(kubeVirt, asSent(view), options);
  else printResult(options, asSent(view), () => whatToPaste(view, options));
}

function sayTokenIsNew({ token }: InstanceView): void {
  if (token) say("Its token is new, and no earlier one opens it.");
}
