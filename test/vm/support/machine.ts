import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { requireLoopbackOnly } from "../../guests/support/loopback.ts";
import { type CommandResult, DIE_WITH_PARENT } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { freePort } from "../../support/server.ts";
import { chooseAccelerator } from "./accelerator.ts";
import { rootShell } from "./agent.ts";
import { type MachineOptions, qemuArguments } from "./qemu.ts";
import { runOverSsh, type SshKey } from "./ssh.ts";

export { HOST_ADDRESS, type MachineOptions } from "./qemu.ts";

interface BootOutcome {
  /**
   * False when the last stage never ran, as when cloud-init is disabled or a unit it requires
   * failed.
   */
  finished: boolean;
  datasource: string | null;
  errors: string[];
  failedUnits: string[];
}

export const CLEAN_BOOT = { finished: true, errors: [], failedUnits: [] };

export interface Machine extends AsyncDisposable {
  /**
   * Runs a shell command as root, early in the boot if need be, with no help from SSH or the
   * network.
   */
  run(command: string, timeoutMs?: number): Promise<CommandResult>;
  /** Tries once. A refused login has exit code 255. */
  ssh(user: string, key: SshKey, command: string, knownHosts?: string): Promise<CommandResult>;
  /** On the test's loopback. */
  sshPort: number;
  /** Resolves when systemd has nothing left to start, whether cloud-init succeeded or not. */
  waitForCloudInit(timeoutMs?: number): Promise<BootOutcome>;
  /** Resolves when the guest powers off or reboots, either of which ends QEMU. */
  waitForExit(timeoutMs?: number): Promise<void>;
  console(): string;
  shutdown(): Promise<void>;
  kill(): Promise<void>;
}

const TIMEOUT_MS = 300_000;

async function readOutcome(run: (command: string) => Promise<CommandResult>): Promise<BootOutcome> {
  const units = await run("systemctl list-units --failed --plain --no-legend");
  const failedUnits = units.stdout.match(/^\S+/gm) ?? [];
  const status = await run("cat /run/cloud-init/status.json");
  if (status.code !== 0) return { finished: false, datasource: null, errors: [], failedUnits };

  const { v1 } = JSON.parse(status.stdout);
  const stages = ["init-local", "init", "modules-config", "modules-final"];
  return {
    finished: Boolean(v1["modules-final"]?.finished),
    datasource: v1.datasource,
    errors: stages.flatMap((stage) => v1[stage]?.errors ?? []),
    failedUnits,
  };
}

/** Resolves once QEMU is running, long before the guest is. */
export async function boot(options: MachineOptions): Promise<Machine> {
  await requireLoopbackOnly();
  const accelerator = await chooseAccelerator(options.disk.image.kernel);
  const agentSocket = join(await scratchFolder("vm"), "agent");
  const sshPort = await freePort();
  const listener = createServer().listen(agentSocket);
  await once(listener, "listening");

  const [launcher, ...launcherArgs] = DIE_WITH_PARENT;
  const qemuArgs = qemuArguments(options, { accelerator, sshPort, agentSocket });
  const qemu = spawn(launcher, [...launcherArgs, "qemu-system-x86_64", ...qemuArgs], {
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output: Buffer[] = [];
  for (const stream of [qemu.stdout, qemu.stderr]) stream.on("data", (chunk) => output.push(chunk));
  const exited = once(qemu, "close").then(() => {});
  const consoleText = () =>
    stripVTControlCharacters(Buffer.concat(output).toString()).replaceAll("\r", "");
  const failure = (reason: string) =>
    new Error(`${reason}. Console:\n${consoleText().slice(-6000)}`);

  function within<Result>(timeoutMs: number, what: string, work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(
        () => reject(failure(`Waited ${timeoutMs} ms for ${what}`)),
        timeoutMs,
      );
      work.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }

  function whileRunning<Result>(work: Promise<Result>): Promise<Result> {
    return Promise.race([work, exited.then(() => Promise.reject(failure("QEMU has exited")))]);
  }

  const [socket] = await whileRunning(once(listener, "connection")).finally(() => listener.close());
  const shell = rootShell(socket);
  const run = (command: string, timeoutMs = TIMEOUT_MS) =>
    within(timeoutMs, `\`${command}\``, whileRunning(shell(command)));
  const waitForExit = (timeoutMs = TIMEOUT_MS) => within(timeoutMs, "the guest to stop", exited);

  async function kill() {
    // On SIGTERM the guest loses power at once, but QEMU still leaves a consistent qcow2 file.
    qemu.kill("SIGTERM");
    await exited;
  }

  return {
    run,
    ssh: (...login) => runOverSsh(sshPort, ...login),
    sshPort,
    async waitForCloudInit(timeoutMs) {
      // --wait returns at once if it cannot reach systemd, hence the loop.
      const settled =
        "systemctl is-system-running --wait | grep -Eq 'running|degraded|maintenance'";
      await run(`until ${settled}; do sleep 1; done`, timeoutMs);
      return readOutcome(run);
    },
    waitForExit,
    console: consoleText,
    async shutdown() {
      // The agent is stopped before it can answer.
      void shell(
        "systemctl start --no-block --job-mode=replace-irreversibly poweroff.target",
      ).catch(() => {});
      await waitForExit().finally(kill);
    },
    kill,
    [Symbol.asyncDispose]: kill,
  };
}
