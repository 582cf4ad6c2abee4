import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";

export const ROOT = join(import.meta.dirname, "../..");

// Nothing of the developer's own broker or proxy may leak into a test.
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^BOOTSEAL_|^npm_lifecycle|_proxy$/i.test(name)),
);

/** A prefix for commands. Vitest kills a worker that hangs, and no program may outlive it. */
export const DIE_WITH_PARENT =
  process.platform === "linux" ? ["/usr/bin/setpriv", "--pdeathsig=KILL"] : [];

/** A prefix for commands, which runs the shell lines `mounts` in a mount namespace of their own. */
export const withMounts = (mounts: string) => [
  "unshare",
  "--mount",
  "sh",
  "-ec",
  `${mounts}; exec "$@"`,
  "-",
];

export interface CommandResult {
  /** As in a shell, a program that a signal ended has 128 plus the signal's number. */
  code: number;
  stdout: string;
  stderr: string;
}

export interface CommandOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string | Uint8Array;
  timeoutMs?: number;
}

/** Runs a program to its end. Any exit code is a result, but running out of time is an error. */
export async function run(argv: string[], options: CommandOptions = {}) {
  const { env = {}, cwd = ROOT, input, timeoutMs = 120_000 } = options;
  const [program, ...args] = [...DIE_WITH_PARENT, ...argv];
  const child = spawn(program, args, {
    cwd,
    env: { ...inherited, ...env },
    timeout: timeoutMs,
    killSignal: "SIGKILL",
  });
  // A program is free to exit without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const [bytes, stderr, [code, signal]] = await Promise.all([
    buffer(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  const stdout = bytes.toString();
  if (child.killed)
    throw new Error(`${argv.join(" ")} ran for over ${timeoutMs} ms:\n${stdout}${stderr}`);
  return { code: code ?? 128 + constants.signals[signal], bytes, stdout, stderr };
}

/** Runs a program that must succeed, and returns what it printed. */
export async function outputOf(argv: string[], options?: CommandOptions): Promise<string> {
  const { code, stdout, stderr } = await run(argv, options);
  if (code !== 0) throw new Error(`${argv.join(" ")} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

export const CLI = [process.execPath, join(ROOT, "dist/cli/bootseal.js")];
export const AGENTS = {
  node: [process.execPath, join(ROOT, "dist/guest/bootseal-guest.mjs")],
  native: [
    process.env.AGENT_PROGRAM ?? join(ROOT, `dist/guest/bootseal-guest-linux-${process.arch}`),
  ],
};
/** The runtime that the tests run and install the agent with. */
export const RUNTIME = process.env.AGENT_RUNTIME ?? "node";
export const AGENT = AGENTS[RUNTIME];

export const bootseal = (args, options?) => run([...CLI, ...args], options);

/** Starts a server, and waits until its output matches `ready`. */
export async function start(argv, ready, { env = {}, cwd = ROOT } = {}) {
  const [program, ...args] = [...DIE_WITH_PARENT, ...argv];
  const child = spawn(program, args, {
    cwd,
    env: { ...inherited, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  const closed = once(child, "close");
  let hasEnded = false;
  // The signal goes to the whole process group, since wrangler and npm run the real server as a
  // child. Once the group has ended, its id may belong to another program.
  const signal = (name) => {
    try {
      if (!hasEnded) process.kill(-child.pid, name);
    } catch {
      // It has ended already.
    }
  };
  const killGroup = () => signal("SIGKILL");
  process.once("exit", killGroup);
  child.once("close", () => {
    killGroup();
    hasEnded = true;
    process.off("exit", killGroup);
  });
  let output = "";
  const match = await new Promise((resolve, reject) => {
    let found = null;
    const read = (chunk) => {
      output += chunk;
      found ??= ready.exec(output);
      if (found) resolve(found);
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    closed.then(
      ([code]) => reject(new Error(`${argv.join(" ")} ended with ${code}:\n${output}`)),
      reject,
    );
  });
  const stop = async (name = "SIGTERM") => {
    signal(name);
    await closed;
  };
  return { match, pid: child.pid, output: () => output, stop, [Symbol.asyncDispose]: () => stop() };
}
