import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { failed } from "../../../shared/errors.ts";
import { limits } from "../../../shared/limits.ts";
import { parseJson } from "../../../shared/parse.ts";
import type { Protection } from "../../../shared/sources/azure/secrets.ts";
import { wellFormed } from "../well-formed.ts";

const PROXY_WAIT_SECONDS = 120;
const DEADLINE_MS = (PROXY_WAIT_SECONDS + 30) * 1000;

// `validate-imds-metadata` reports on only the fields that the signature lists, so it can succeed
// while others are unsigned. This schema requires vmId, userData and publicKeys to be among the
// signed fields. It does not require that of any other field that the agent reads from IMDS.
const valid = z.literal("valid", "is not covered by the signature");
const verdictSchema = z.object({
  validated: z.literal(true),
  fields: z.object({ vmId: valid, userData: valid, publicKeys: valid }),
});

/**
 * Waits for Azure's proxy agent. Under the Metadata Security Protocol, IMDS refuses every request
 * that this agent has not signed.
 */
export function awaitProxyAgent(program: string): void {
  runTool(
    program,
    ["--status", "--wait", String(PROXY_WAIT_SECONDS)],
    "the OVF asks for the proxy agent",
  );
}

export function protectionBy(program: string, isDemanded: boolean): Protection {
  return {
    isRequired: isDemanded || takesProtectedSecrets(program),
    // The secret goes on standard input, since any user can read a command line. Policy 0 demands
    // that it is both signed and encrypted.
    unprotect: async (token, field) =>
      runTool(
        program,
        ["unprotect-secret", "--policy", "0"],
        `${field} is protected`,
        Buffer.from(token).toString().trim(),
      ),
  };
}

export function validateImds(program: string, json: string): void {
  const verdict = runTool(program, ["validate-imds-metadata"], "the IMDS data is signed", json);
  parseJson(verdictSchema, verdict.toString(), "failed", "the verdict on the IMDS data");
}

/**
 * Asks Azure's secrets tool whether this VM must get its secrets encrypted. The tool reads that
 * from the virtual TPM, so the host cannot change the answer.
 */
function takesProtectedSecrets(program: string): boolean {
  const { status, stdout, code } = spawnTool(program, ["is-secrets-provisioning-enabled"]);
  if (status === 0) return true;
  if (isMissing(program, code)) return false;
  // The tool exits with 1 both for "no" and when it has no TPM to ask. A missing TPM counts as
  // "no", except in a confidential VM. Any other outcome is an error.
  if (
    status === 1 &&
    (String(stdout).includes("enabled=false") || spawnTool(program, ["is-cvm"]).status === 1)
  )
    return false;
  throw failed(`${program} cannot tell whether this VM takes protected secrets`);
}

function runTool(program: string, args: string[], reason: string, input = ""): Buffer<ArrayBuffer> {
  const { status, signal, code, stdout, stderr } = spawnTool(program, args, input);
  if (status === 0 && !code) return stdout;

  // Standard output is never shown, since it may hold a secret.
  const outcome = isMissing(program, code)
    ? "is not installed"
    : `failed with ${status || code || signal} ${String(stderr ?? "").slice(0, 300)}`;
  throw failed(`${reason}, but ${program} ${outcome.trim()}`);
}

/** Linux also gives ENOENT for a program that is there, if its loader or interpreter is not. */
function isMissing(program: string, code: string | undefined): boolean {
  const folders = program.includes("/") ? [""] : wellFormed(process.env.PATH ?? "").split(":");
  return code === "ENOENT" && !folders.some((folder) => existsSync(join(folder, program)));
}

function spawnTool(program: string, args: string[], input = "") {
  const result = spawnSync(program, args, {
    input,
    timeout: DEADLINE_MS,
    killSignal: "SIGKILL",
    maxBuffer: limits.azureDocumentBytes,
  });
  const code = (result.error as NodeJS.ErrnoException | undefined)?.code;
  return {
    status: result.status,
    signal: result.signal,
    code,
    stdout: result.stdout,
    stderr: result.stderr,
  };
}
