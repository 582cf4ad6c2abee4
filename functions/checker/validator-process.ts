import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { mkdtempDisposable } from "node:fs/promises";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import type { Validator } from "../../shared/provisioners/provisioner.ts";

/** Why a validator did not run. */
export type Excuse = "not installed" | `failed: ${string}`;

const TIMEOUT_MS = 120_000;
// This keeps a command line short enough for Windows.
const MOST_FILES_AT_ONCE = 500;
// Below this, starting another process costs more than it saves.
const FEWEST_FILES_AT_ONCE = 20;

/**
 * Returns the lines that the validator printed about each text. One that is broken says nothing of
 * the files: macOS and Windows have stubs named python3 and bash, which only fail.
 */
export async function judge(
  { commands, takesMany }: Validator,
  texts: string[],
): Promise<Map<string, string[]> | Excuse> {
  await using scratch = await mkdtempDisposable(join(tmpdir(), "bootseal-check-"));
  const share = Math.ceil(texts.length / availableParallelism());
  const size = takesMany ? Math.min(Math.max(share, FEWEST_FILES_AT_ONCE), MOST_FILES_AT_ONCE) : 1;
  const batches = Map.groupBy(texts.entries(), ([index]) => Math.floor(index / size));
  let excuse: Excuse = "not installed";

  for (const command of commands) {
    const outputs = new Map<string, string[]>();
    const queue = batches.values();
    const work = async (): Promise<void> => {
      for (const batch of queue) {
        for (const [index, text] of batch) writeFileSync(join(scratch.path, `${index}`), text);
        const names = batch.map(([index]) => `${index}`);
        const { code, lines } = await run([...command, ...names], scratch.path);
        if (code === "ENOENT" || code === 127) return;
        // A validator of one file exits with 1 if that file is wrong.
        if (code !== 0 && (takesMany || code !== 1)) {
          excuse = `failed: ${lines.at(-1) || code}`;
          return;
        }
        const byName = Map.groupBy(lines, (line) => line.split(":", 1)[0]);
        for (const [index, text] of batch) {
          const own = byName.get(`${index}`)?.map((line) => line.replace(/^\d+: /, "")) ?? [];
          outputs.set(text, takesMany ? own : lines);
        }
      }
    };
    await Promise.all(Array.from({ length: availableParallelism() }, work));
    if (outputs.size === texts.length) return outputs;
  }
  return excuse;
}

/** Python imports from its working folder, which therefore must not be the user's repository. */
function run(
  [program = "", ...args]: string[],
  cwd: string,
): Promise<{ code: unknown; lines: string[] }> {
  const env = { ...process.env, LC_ALL: "C", PYTHONIOENCODING: "utf-8" };
  const options = { cwd, env, timeout: TIMEOUT_MS, maxBuffer: Number.POSITIVE_INFINITY };
  return new Promise((resolve) =>
    execFile(program, args, options, (error, stdout, stderr) =>
      resolve({
        code: error ? (error.code ?? error.signal) : 0,
        lines: (stdout + stderr).trim().split(/\r?\n/),
      }),
    ),
  );
}
