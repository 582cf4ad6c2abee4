import { existsSync } from "node:fs";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { resolveInRoot } from "../../../infra/cli/image/root.ts";
import { type FileContent, type Files, writeFiles } from "../../support/files.ts";
import { type CommandOptions, type CommandResult, outputOf, run } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { cacheEntry, type Release } from "./cache.ts";
import { type CloudCfg, renderCloudCfg } from "./cloud-cfg.ts";
import { requireLoopbackOnly } from "./loopback.ts";

export { RELEASES, type Release } from "./cache.ts";
export { configDrive, noCloud, openStack, withAccounts } from "./cloud-cfg.ts";

export interface JailOptions {
  release?: Release;
  /** NoCloud's `seedfrom`. Without it, NoCloud reads /var/lib/cloud/seed/nocloud/. */
  seedUrl?: string;
  /** Replaces top-level keys of /etc/cloud/cloud.cfg. */
  cloudCfg?: CloudCfg;
  /** Written last, so they can replace /etc/os-release or add to /usr and /sys/class/dmi/id. */
  files?: Files;
  /** Each boot looks like one under systemd, and runs the units that cloud-init-local wants. */
  systemd?: boolean;
}

export interface BootOptions {
  /** The power is cut after this many stages. */
  stages?: number;
  /** How long the machine then stays up for what runs in the background, such as a report. */
  uptimeSeconds?: number;
}

export interface BootReport {
  version: string;
  /**
   * Null when no datasource was found, and then the other facts about the instance are empty too.
   */
  datasource: string | null;
  instanceId: string | null;
  hostname: string | null;
  publicKeys: string[];
  networkConfig: unknown;
  userDataSha256: string | null;
  /** User-data merged over vendor-data. */
  cloudConfig: Record<string, unknown>;
  /** The same, merged over /etc/cloud. */
  effectiveConfig: Record<string, unknown>;
  errors: string[];
  warnings: string[];
  log: string;
  /** What the stages and their scripts printed. */
  output: string;
}

export interface Jail {
  root: string;
  /** Runs all four stages, even after one fails, as systemd does. A second call is a reboot. */
  boot(options?: BootOptions): Promise<BootReport>;
  run(argv: string[], options?: CommandOptions): Promise<CommandResult>;
  read(path: string): Promise<string>;
  write(path: string, content: FileContent, mode?: number): Promise<void>;
  exists(path: string): Promise<boolean>;
  hostPath(path: string): Promise<string>;
  /** The arguments of each call to apt-get, over all boots. */
  aptCalls(): Promise<string[]>;
}

const STAGES = [
  ["init", "--local"],
  ["init"],
  ["modules", "--mode=config"],
  ["modules", "--mode=final"],
];
const VERSION_IDS: Record<Release, string> = { bookworm: "12", trixie: "13" };
const APT_CALLS = "/var/log/apt-get.calls";

const NO_INSTANCE = {
  datasource: null,
  instanceId: null,
  hostname: null,
  publicKeys: [],
  networkConfig: null,
  userDataSha256: null,
  cloudConfig: {},
  effectiveConfig: {},
};

async function bootJail(
  { root, run }: Jail,
  { stages = STAGES.length, uptimeSeconds = 0 }: BootOptions,
  systemd: boolean,
): Promise<BootReport> {
  for (const path of ["run", "var/log/cloud-init.log", "var/log/cloud-init-output.log"]) {
    await rm(join(root, path), { recursive: true, force: true });
  }
  await mkdir(join(root, "run"));

  const failedStages: string[] = [];
  let output = "";
  if (systemd) {
    const { code, stderr } = await run(["/usr/libexec/start-units.sh"]);
    if (code !== 0) failedStages.push(`a unit failed: ${stderr}`);
  }
  for (const stage of STAGES.slice(0, stages)) {
    const { code, stdout, stderr } = await run([
      "/usr/libexec/run-stage.sh",
      String(uptimeSeconds),
      ...stage,
    ]);
    output += stdout + stderr;
    if (code !== 0) failedStages.push(`cloud-init ${stage.join(" ")} exited with ${code}`);
  }

  const { code, stdout, stderr } = await run(["python3", "/usr/libexec/boot-report.py"]);
  if (code !== 0) throw new Error(`Could not report on the boot:\n${stderr}\n${output}`);
  const report = JSON.parse(stdout);
  return { ...NO_INSTANCE, ...report, errors: [...report.errors, ...failedStages], output };
}

export async function createJail(options: JailOptions = {}): Promise<Jail> {
  const { release = "bookworm", seedUrl, cloudCfg = {}, files = {} } = options;
  const cloudInit = await cacheEntry(`cloud-init-${release}`);
  const root = await scratchFolder("jail");
  await outputOf([join(import.meta.dirname, "jail/create.sh"), root, cloudInit]);
  await writeFiles(root, {
    "/etc/cloud/cloud.cfg": renderCloudCfg(seedUrl, cloudCfg),
    "/etc/os-release": `ID=debian\nVERSION_ID="${VERSION_IDS[release]}"\nVERSION_CODENAME=${release}\n`,
    // cloud-init 22 tries OpenStack only on hardware that claims to be it.
    ...(String(cloudCfg.datasource_list).includes("OpenStack") && {
      "/sys/class/dmi/id/product_name": "OpenStack Nova\n",
    }),
    ...files,
  });

  // cloud-init reads this variable in place of the host's /proc/cmdline.
  const commandLine = "DEBUG_PROC_CMDLINE=ro";
  const enter = [join(import.meta.dirname, "jail/enter.sh"), root, cloudInit, commandLine];
  const jail: Jail = {
    root,
    boot: (bootOptions = {}) => bootJail(jail, bootOptions, options.systemd ?? false),
    async run(argv, commandOptions) {
      await requireLoopbackOnly();
      return run([...enter, ...argv], commandOptions);
    },
    read: async (path) => readFile(await jail.hostPath(path), "utf8"),
    write: (path, content, mode = 0o644) => writeFiles(root, { [path]: { content, mode } }),
    exists: async (path) => existsSync(await jail.hostPath(path)),
    hostPath: (path) => resolveInRoot(root, path),
    aptCalls: async () =>
      (await jail.exists(APT_CALLS)) ? (await jail.read(APT_CALLS)).trimEnd().split("\n") : [],
  };
  return jail;
}
