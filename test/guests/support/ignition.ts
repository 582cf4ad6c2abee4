import { cp } from "node:fs/promises";
import { join } from "node:path";
import { type FileContent, type Files, writeFiles } from "../../support/files.ts";
import { type CommandResult, run } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { cacheEntry } from "./cache.ts";
import { requireLoopbackOnly } from "./loopback.ts";

export interface IgnitionOptions {
  /** Passed as the kernel argument `ignition.config.url`. */
  url?: string;
  /** Copied to stand in for /usr/lib/ignition. */
  systemDir?: string;
  /** Added to that folder, with names such as `base.d/50-platform.ign` and `user.ign`. */
  systemFiles?: Files;
  /** Also runs the files stage, into `root`. It cannot make users. */
  writesFiles?: boolean;
}

export interface IgnitionConfig {
  ignition: { version: string; [field: string]: unknown };
  kernelArguments?: { shouldExist?: string[]; shouldNotExist?: string[] };
  passwd?: { users?: { name: string; sshAuthorizedKeys?: string[]; [field: string]: unknown }[] };
  storage?: {
    files?: { path: string; contents?: { source?: string }; [field: string]: unknown }[];
  };
  systemd?: { units?: { name: string; [field: string]: unknown }[] };
}

export interface IgnitionResult {
  code: number;
  log: string;
  /**
   * What later stages would apply, base configs included and empty sections left out. Null on
   * failure.
   */
  config: IgnitionConfig | null;
  /** The folder that stands in for the guest's root. */
  root: string;
}

type RunStage = (stage: string) => Promise<CommandResult>;

const MARKER = "test.merge-marker";

function dropEmpty(_key: string, value: unknown): unknown {
  const empty = typeof value === "object" && Object.keys(value ?? {}).length === 0;
  return empty ? undefined : value;
}

// Ignition's cache omits base configs, and it shows the whole merge only when a stage fails. The
// kargs stage fails harmlessly once it has an argument to add, as its helper program cannot be
// found.
async function mergedConfig(folder: string, runStage: RunStage): Promise<IgnitionConfig> {
  const marker = { ignition: { version: "3.3.0" }, kernelArguments: { shouldExist: [MARKER] } };
  await writeFiles(folder, { [`system/base.d/${MARKER}.ign`]: JSON.stringify(marker) });
  const { stdout, stderr } = await runStage("kargs");
  const dump = stderr.match(/^\{$.*^\}/ms)?.[0];
  if (!dump) throw new Error(`Ignition did not print its merged config:\n${stdout}${stderr}`);
  return JSON.parse(dump, (key, value) =>
    dropEmpty(
      key,
      key === "shouldExist" ? value.filter((argument: string) => argument !== MARKER) : value,
    ),
  );
}

/** Runs the fetch stage of Debian 12's Ignition 2.14, which knows specs up to 3.3.0. */
export async function runIgnition(options: IgnitionOptions): Promise<IgnitionResult> {
  const { url, systemDir, systemFiles = {} } = options;
  await requireLoopbackOnly();
  const folder = await scratchFolder("ignition");
  if (systemDir)
    await cp(systemDir, join(folder, "system"), { recursive: true, dereference: true });
  await writeFiles(join(folder, "system"), systemFiles);
  await writeFiles(folder, { cmdline: url ? `ignition.config.url=${url}\n` : "\n" });

  const launch = [join(import.meta.dirname, "ignition-stage.sh"), await ignitionPath(), folder];
  // Without `httpTotal`, Ignition retries a referenced config for ever, so the stage has a limit.
  const runStage: RunStage = (stage) =>
    run([...launch, `--stage=${stage}`, "--fetch-timeout=10s"], { timeoutMs: 30_000 });
  const fetched = await runStage("fetch");
  const { code, stdout, stderr } =
    options.writesFiles && fetched.code === 0 ? await runStage("files") : fetched;
  const config = code === 0 ? await mergedConfig(folder, runStage) : null;
  return { code, log: stdout + stderr, config, root: join(folder, "root") };
}

export async function ignitionPath(): Promise<string> {
  return join(
    await cacheEntry("ignition-bookworm"),
    "usr/lib/dracut/modules.d/30ignition/ignition",
  );
}

export async function ignitionValidatePath(): Promise<string> {
  return join(await cacheEntry("ignition-bookworm"), "usr/bin/ignition-validate");
}

let networkCheck: Promise<void> | undefined;

/** An unknown key is only a warning in the output, with exit code 0. */
export async function validateIgnition(config: FileContent): Promise<CommandResult> {
  // One file validates thousands of configs, and the check costs as much as each of them.
  networkCheck ??= requireLoopbackOnly();
  await networkCheck;
  return run([process.env.IGNITION_VALIDATE ?? (await ignitionValidatePath()), "-"], {
    input: config,
  });
}
