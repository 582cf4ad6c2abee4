import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { AGENTS, run } from "./process.ts";

const PRINT_PEAK = `data:text/javascript,import fs from "node:fs";
  process.on("exit", () => console.log(/VmHWM:\\s*(\\d+)/.exec(fs.readFileSync("/proc/self/status"))[1]))`;

/**
 * Runs the agent, and adds its peak memory in bytes to the result. Node can report its own, so only
 * the native agent needs GNU time.
 */
export async function runMeasured([program, ...args], options?) {
  const measured =
    program === AGENTS.node[0]
      ? [program, "--import", PRINT_PEAK]
      : ["/usr/bin/time", "--quiet", "--format=%M", "--output=peak", program];
  const result = await run([...measured, ...args], options);
  const kibibytes =
    program === AGENTS.node[0] ? result.stdout : await readFile(join(options.cwd, "peak"), "utf8");
  return { ...result, peak: Number(kibibytes) * 1024 };
}
