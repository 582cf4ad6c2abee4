import { execFile } from "node:child_process";
import type { Bytes } from "../../shared/bytes.ts";
import { BootsealError, failed } from "../../shared/errors.ts";
import { instanceOf } from "../../shared/instance-id.ts";
import { limits } from "../../shared/limits.ts";
import { credentialHash } from "../../shared/signing/claims.ts";
import { readText } from "../files.ts";
import { thisMachine } from "./attest/hardware.ts";
import { EvidenceSource } from "./attest/source.ts";
import { isAttested, type Settings } from "./settings.ts";
import { readOemStrings, readSmbiosField } from "./smbios.ts";
import { wellFormed } from "./well-formed.ts";

const ATTEMPT_MS = 60_000;
const CANNOT_START = ["ENOENT", "ENOTDIR", "EACCES", "ENOEXEC"];
const OEM_NAME = "bootseal.token";
const TOKEN = /^[\w.-]{1,128}\.[\w-]{43}$/;

/** Supplies the credential that a guest sends to /instance-data: a token or an attestation. */
export interface CredentialSource {
  delivery: "token" | "attested";
  /**
   * This is called for each attempt. An attestation must include `attestationNonce`; a token
   * ignores it.
   */
  obtain(attestationNonce: string, signal: AbortSignal): Promise<string>;
  /** Removes the layer of the reply that only this machine's TPM can open. */
  unseal?: (reply: Bytes) => Promise<Bytes>;
}

export async function credentialOf(settings: Settings): Promise<CredentialSource> {
  if (settings.attest !== undefined)
    return evidenceFrom(new EvidenceSource(settings.attest, thisMachine()));
  if (settings.attestationCommand !== undefined)
    return attestationFrom(settings.attestationCommand);
  const token = await readToken(settings);
  return { delivery: "token", obtain: async () => token };
}

/** Reads the instance's token. No error quotes what was found, which may be a mistyped token. */
export async function readToken({ tokenFile, tokenSmbios }: Settings): Promise<string> {
  const [found, place] =
    tokenFile !== undefined
      ? [await readText(tokenFile), tokenFile]
      : tokenSmbios === "oem"
        ? [(await readOemStrings()).get(OEM_NAME), `the SMBIOS OEM string ${OEM_NAME}`]
        : [await readSmbiosField(String(tokenSmbios)), `the SMBIOS field ${tokenSmbios}`];
  const token = found?.trim() ?? "";
  if (TOKEN.test(token)) return token;
  throw new BootsealError(
    "invalid-file",
    `${place} must hold the instance's token, ID.SECRET, and nothing else`,
  );
}

/** Returns the instance that the VM's token names, and the token's hash. */
export async function tokenShown(
  settings: Settings,
): Promise<{ instance: string; credential: string } | undefined> {
  if (isAttested(settings)) return undefined;
  const token = await readToken(settings).catch(() => undefined);
  if (token === undefined) return undefined;
  return { instance: instanceOf(token), credential: await credentialHash(token) };
}

function evidenceFrom(source: EvidenceSource): CredentialSource {
  return {
    delivery: "attested",
    obtain: (nonce, signal) => source.obtain(nonce, signal),
    unseal: (reply) => source.unseal(reply),
  };
}

/** Runs `program` with the nonce as its one argument. It must print an attestation JWT. */
function attestationFrom(program: string): CredentialSource {
  return {
    delivery: "attested",
    async obtain(nonce, signal) {
      const stdout = await runAttestation(program, nonce, signal);
      if (/^[\w-]+\.[\w-]+\.[\w-]+$/.test(stdout.trim())) return stdout.trim();
      throw failed(`the attestation command ${program} must print one JWT, and nothing else`);
    },
  };
}

function runAttestation(program: string, nonce: string, signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(
      program,
      [nonce],
      { signal, timeout: ATTEMPT_MS, killSignal: "SIGKILL", maxBuffer: limits.guestBodyBytes },
      (error, stdout, stderr) => {
        if (!error) return resolve(wellFormed(stdout));
        // A program that ran and failed is tried again, since its service may be briefly out of
        // reach. One that cannot start is not.
        const code = failureOf(error);
        reject(
          new BootsealError(
            CANNOT_START.includes(code) ? "usage" : "unreachable",
            `the attestation command ${program} failed with ${code}${lastWords(stderr)}`,
          ),
        );
      },
    );
  });
}

/** The compiled agent takes an `Error`'s code for a string, and would throw on an exit status. */
function failureOf(error: unknown): string {
  const { code, killed, signal } = error as { code?: unknown; killed?: unknown; signal?: unknown };
  return String(code ?? (killed ? "a timeout" : signal));
}

/**
 * Returns the last line of a program's errors. Anything that looks like a token is removed, since
 * every user of the machine can read the message.
 */
function lastWords(stderr: string): string {
  const line = wellFormed(stderr).trim().split("\n").at(-1) ?? "";
  return line && `: ${line.replace(/[\w.+/=-]{64,}/g, "…").slice(0, 200)}`;
}
