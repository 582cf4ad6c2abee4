import { type Command, InvalidArgumentError, Option } from "commander";
import { wrongCall } from "../../../shared/errors.ts";
import { formatBytes } from "../../../shared/limits.ts";
import { fold } from "../../../shared/selector/aliases.ts";
import { parseLabelPairs } from "../../../shared/selector/selector.ts";
import { toJsonFile } from "../../files.ts";
import { WIRE_SERVER } from "../../guest/azure/report-ready.ts";
import { parseAzureArguments } from "../../guest/commands/azure.ts";
import {
  ATTEST_PRESETS,
  checkSettings,
  IMAGE_PATHS,
  LONGEST_DEADLINE,
  MODES,
  readCertificates,
  type Settings,
  TOKEN_FIELDS,
} from "../../guest/settings.ts";
import { agentFiles, chooseRuntime, NODE_LICENCE, RUNTIMES, type Runtime } from "../image/agent.ts";
import { attestationGlue } from "../image/attestation-glue.ts";
import { caStoreOf } from "../image/ca-store.ts";
import { cloudInitGlue } from "../image/cloud-init-glue.ts";
import { azureGlue, dracutGlue, PLAIN_PATH } from "../image/dracut-glue.ts";
import type { ImageFiles } from "../image/glue.ts";
import { installFiles } from "../image/install.ts";
import { architectureOfImage } from "../image/node-runtime.ts";
import { NODE, requireProgram } from "../image/program.ts";
import { findProvisioner, PROVISIONERS, type Provisioner } from "../image/provisioner.ts";
import { ImageRoot } from "../image/root.ts";
import { syncGlue } from "../image/sync-glue.ts";
import { readTrust } from "../keys/key-folder.ts";
import { type JsonOption, jsonOption, repeated, wholeNumber } from "../options.ts";
import { counted, printResult, say } from "../output.ts";

interface InstallOptions extends JsonOption, Omit<Settings, "labels" | "hostLabels"> {
  root: string;
  trust: string;
  provisioner?: Provisioner;
  label?: string[];
  hostLabel?: string[];
  runtime?: Runtime;
  node?: string;
  azure?: boolean;
  azureDisc: string;
  azureArg?: string[];
}

export function addTo(program: Command): void {
  program
    .command("install-guest")
    .description("put bootseal-guest, its settings and its glue into an image's root folder")
    .requiredOption("--root <dir>", "the image's root folder")
    .requiredOption("--url <url>", "the broker, as a guest reaches it")
    .requiredOption("--trust <file>", "trust.json")
    .addOption(
      new Option("--mode <mode>", "be the datasource, or work beside the cloud's")
        .choices(MODES)
        .makeOptionMandatory(),
    )
    .addOption(
      new Option("--provisioner <name>", "default: the one that the image has").choices(
        PROVISIONERS,
      ),
    )
    .option("--token-file <path>", "datasource: where the guest finds its token", guestPath)
    .addOption(
      new Option("--token-smbios <field>", "datasource: the field that holds it").choices(
        TOKEN_FIELDS,
      ),
    )
    .addOption(
      new Option("--attest <preset>", "datasource: the evidence that the guest gathers").choices(
        ATTEST_PRESETS,
      ),
    )
    .option(
      "--attestation-command <path>",
      "datasource: the guest's program that prints a JWT",
      guestPath,
    )
    .option("--label <name=value>", "beside: may be repeated", repeated)
    .option(
      "--host-label <name>",
      "beside: a label that the host may set; may be repeated",
      repeated,
    )
    .option("--channel <name>", "beside: default: stable")
    .option("--ca <file>", "PEM certificates to trust for HTTPS, in place of the image's")
    .option("--proxy <url>", "an HTTP proxy through which the guest reaches the broker")
    .option(
      "--deadline <seconds>",
      "how long a first boot keeps trying",
      wholeNumber(1, LONGEST_DEADLINE),
      300,
    )
    .option(
      "--reboot-deadline <seconds>",
      "the same for a reboot; 0 never asks",
      wholeNumber(0, LONGEST_DEADLINE),
      10,
    )
    .option(
      "--sync-every <seconds>",
      "with a token: how often to take SSH keys and the admin's password from the record",
      wholeNumber(10, LONGEST_DEADLINE),
    )
    .option("--azure", "beside, with Ignition: also run bootseal-guest azure")
    .addOption(
      new Option("--azure-disc <path>", "the provisioning disc")
        .argParser(guestPath)
        .default("/dev/sr0")
        .implies({ azure: true }),
    )
    .addOption(
      new Option("--azure-arg <argument>", "passed on to that command; may be repeated")
        .argParser(plainWords)
        .implies({ azure: true }),
    )
    .option(
      "--azure-wire-server <url>",
      `datasource, with cloud-init: where a VM on Azure reports ready; default: ${WIRE_SERVER}`,
      httpOrigin,
    )
    .addOption(
      new Option("--runtime <name>", "default: native, if this package has it").choices(RUNTIMES),
    )
    .option("--node <file>", "a Node binary for the image, in place of the pinned one")
    .addOption(jsonOption())
    .action(installGuest);
}

async function installGuest(options: InstallOptions): Promise<void> {
  const settings = settingsOf(options);
  const root = new ImageRoot(options.root);
  const architecture = await architectureOfImage(root);
  const provisioner = options.provisioner ?? (await findProvisioner(root));
  if (options.azure && (provisioner !== "ignition" || settings.mode !== "beside")) {
    throw wrongCall("--azure is for an Ignition image in beside mode");
  }
  // A bad --azure-arg is refused now, and not at the first boot.
  parseAzureArguments(["--ovf=ovf", "--out=out", ...(options.azureArg ?? [])]);
  if (options.azureWireServer && (provisioner !== "cloud-init" || settings.mode !== "datasource")) {
    throw wrongCall("--azure-wire-server is for a cloud-init image in datasource mode");
  }
  const ca = options.ca ? await readCertificates(options.ca) : [];
  const runtime = chooseRuntime(architecture, options, ca);
  const image = { root, architecture, getsNode: runtime === "node" };
  const programs = settings.attestationCommand
    ? await requireProgram(image, settings.attestationCommand)
    : [];
  const caStore = await caStoreOf(image, settings);
  const files: ImageFiles = {
    [IMAGE_PATHS.settings]: toJsonFile(settings),
    [IMAGE_PATHS.trust]: toJsonFile(await readTrust(options.trust)),
    ...(options.ca && { [IMAGE_PATHS.ca]: `${ca.join("\n")}\n` }),
    ...(provisioner === "ignition"
      ? await dracutGlue(root, settings, caStore ? [...programs, caStore] : programs)
      : await cloudInitGlue(root, settings)),
    ...(await syncGlue(root, settings)),
    ...attestationGlue(settings, provisioner),
    ...(options.azure && azureGlue(options.azureDisc, options.azureArg ?? [])),
    ...(await agentFiles(image, options.node)),
  };
  await installFiles(root, files);

  const sizes = Object.fromEntries(
    Object.entries(files).map(([path, it]) => [path, Buffer.byteLength(it)]),
  );
  const bytes = Object.values(sizes).reduce((sum, size) => sum + size);
  const nodeBytes = sizes[NODE] ?? 0;
  printResult(
    options,
    { architecture, provisioner, mode: settings.mode, runtime, bytes, nodeBytes, files: sizes },
    () => [
      `Installed for ${provisioner} on ${architecture}, in ${settings.mode} mode, with the ${runtime} runtime.`,
      `Added ${formatBytes(bytes)} in ${counted(Object.keys(files).length, "file")}` +
        (nodeBytes ? `, of which ${formatBytes(nodeBytes)} is Node.` : "."),
    ],
  );
  if (image.getsNode && !files[NODE_LICENCE])
    say(
      `The image lacks Node's licence. Put that LICENSE beside ${options.node}, and run this again.`,
    );
  if (provisioner === "ignition") say("Now rebuild the image's initramfs with dracut.");
  if (provisioner === "ignition" && settings.tokenFile)
    say(`A unit of yours must write ${settings.tokenFile} in the initramfs.`);
  say("Boot it with systemd.import_credentials=no, or the host can write files through SMBIOS.");
}

function settingsOf(options: InstallOptions): Settings {
  // Label names are normalised, so that a host's label replaces the image's however each was typed.
  const pairs = options.label?.map((pair) => pair.replace(/^[^=]*/, fold));
  return checkSettings({
    url: options.url,
    mode: options.mode,
    ca: options.ca && IMAGE_PATHS.ca,
    proxy: options.proxy,
    tokenFile: options.tokenFile,
    tokenSmbios: options.tokenSmbios,
    attest: options.attest,
    attestationCommand: options.attestationCommand,
    channel: options.channel,
    labels: pairs && parseLabelPairs(pairs),
    azureWireServer: options.azureWireServer,
    hostLabels: options.hostLabel?.map(fold),
    deadline: options.deadline,
    rebootDeadline: options.rebootDeadline,
    syncEvery: options.syncEvery,
  });
}

function httpOrigin(value: string): string {
  const url = URL.parse(value);
  if (url?.protocol === "http:" && url.href === `${url.origin}/`) return url.origin;
  throw new InvalidArgumentError("It must be an http URL with no path");
}

function guestPath(value: string): string {
  if (PLAIN_PATH.test(value)) return value;
  throw new InvalidArgumentError(
    "It must be an absolute path in the guest, of letters, digits and _ . / @ + : -",
  );
}

function plainWords(value: string, earlier: string[] | undefined): string[] {
  if (/^[\w./@+:=-]+$/.test(value)) return repeated(value, earlier);
  throw new InvalidArgumentError("It must be one word, of letters, digits and _ . / @ + : = -");
}
