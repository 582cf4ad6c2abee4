import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { agentSource, ENTRY } from "./source.ts";
import { runtimePack } from "./toolchain.ts";

// The compiler writes the source's paths into the program, so every build must give it the same ones.
// Linux has this one name for whichever folder a process works in.
const ENTRY_PATH = join("/proc/self/cwd", ENTRY);

export const TARGETS = { x64: "x86_64-linux-musl", arm64: "aarch64-linux-musl" } as const;

/** Compiles the agent for one CPU, and writes the program to `out`. */
export function compile(toolchain: string, cpu: keyof typeof TARGETS, out: string): void {
  runCompiler(toolchain, out, "--strip", {
    SCRIPTC_TARGET: TARGETS[cpu],
    SCRIPTC_RUNTIME_PACK: runtimePack(toolchain, cpu),
    SCRIPTC_LLVM_HELPER: join(import.meta.dirname, "small-code.sh"),
    CODE_GENERATOR: globSync(join(toolchain, "node_modules/@scriptc/llvm-*/bin/*-codegen"))[0],
  });
}

/** Compiles the agent and its C runtime with AddressSanitizer, for tests. This needs clang. */
export function compileSanitized(toolchain: string, out: string): void {
  runCompiler(toolchain, out, "--sanitize", {});
}

function runCompiler(toolchain: string, out: string, mode: string, env: NodeJS.ProcessEnv): void {
  const folder = mkdtempSync(join(tmpdir(), "bootseal-agent-"));
  const scriptc = (...args: string[]): string =>
    execFileSync(join(toolchain, "node_modules/.bin/scriptc"), args, {
      cwd: folder,
      encoding: "utf8",
      // No setting of the caller's may change the result.
      env: {
        PATH: `${join(toolchain, "zig/bin")}:${process.env.PATH}`,
        HOME: join(toolchain, "home"),
        ...env,
        SCRIPTC_NO_CACHE: "1",
        // These servers would outlive the build.
        SCRIPTC_CHECKER_SERVER: "0",
        SCRIPTC_CODEGEN_SERVER: "0",
      },
    });

  try {
    for (const [path, text] of agentSource()) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
    requireWholeCoverage(scriptc("coverage", ENTRY_PATH, "--coverage", "reached"));
    const quiet = ["--no-copy-warning", "--no-key-order-warning", "--no-dynamic-tier-warning"];
    scriptc("build", ENTRY_PATH, "--out", "agent", mode, ...quiet);
    copyFileSync(join(folder, "agent"), out);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** scriptc turns some code that it cannot compile into an error at run time, and still succeeds. */
export function requireWholeCoverage(report: string): void {
  const isWhole =
    report.includes("fully static") && !/deferred to runtime|npm package/.test(report);
  if (!isWhole) throw new Error(`Part of the agent does not compile:\n${report}`);
}
