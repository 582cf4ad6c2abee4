import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { open, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, requireWholeCoverage } from "../../infra/build/agent/compile.ts";
import { installToolchain } from "../../infra/build/agent/toolchain.ts";
import { readProgram } from "../../infra/cli/image/elf.ts";
import { outputOf } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { programFor } from "./support/runners.ts";

const digestOf = async (path) => hash("sha256", await readFile(path));

test.each([
  ["x64", "x86_64"],
  ["arm64", "aarch64"],
])("the program for %s is static, and has no code that only throws", async (cpu, architecture) => {
  const program = await readFile(programFor(cpu));
  expect(readProgram(program, architecture)).toStrictEqual({ needs: undefined });
  // scriptc links in the code that reads this variable only if it has deferred a failure.
  expect(program.includes("SCRIPTC_DEFERRED_REPORT")).toBe(false);
});

test("a failure that the compiler defers to run time stops the build", () => {
  requireWholeCoverage("fully static");
  const report = "fully static\n  deferred to runtime   1 site";
  expect(() => requireWholeCoverage(report)).toThrow("does not compile");
});

test("a second build, in another folder, gives the same bytes, and leaves no process behind", async () => {
  const toolchain = installToolchain();
  const out = join(await scratchFolder("agent"), "agent");
  // The lock keeps out other builds, whose processes would look like this one's.
  await using lock = await open(".cache/agent.lock", "w");
  execFileSync("flock", ["0"], { stdio: [lock.fd, 2, 2] });
  compile(toolchain, process.arch, out);
  // scriptc has two servers: a type checker, which names the work folder, and a code generator.
  const servers = (await outputOf(["ps", "-e", "-ww", "-o", "args"]))
    .split("\n")
    .filter((it) => it.startsWith(toolchain) && /\/proc\/self\/cwd\/| serve /.test(it));
  expect.soft(servers).toEqual([]);
  expect(await digestOf(out)).toBe(await digestOf(programFor(process.arch)));
});
