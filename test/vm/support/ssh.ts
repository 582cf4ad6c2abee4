import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type CommandResult, outputOf, run } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";

export interface SshKey {
  publicKey: string;
  privateKeyPath: string;
}

export async function generateSshKey(comment = "test"): Promise<SshKey> {
  const privateKeyPath = join(await scratchFolder("key"), "id");
  await outputOf(["ssh-keygen", "-t", "ed25519", "-N", "", "-C", comment, "-f", privateKeyPath]);
  return { privateKeyPath, publicKey: (await readFile(`${privateKeyPath}.pub`, "utf8")).trim() };
}

const SETTINGS = [
  "BatchMode=yes",
  "ConnectTimeout=30",
  "IdentitiesOnly=yes",
  "IdentityAgent=none",
  "LogLevel=ERROR",
  "GlobalKnownHostsFile=/dev/null",
];

/** With a `knownHosts` file, the host must have a key that is in it. */
export function runOverSsh(
  port: number,
  user: string,
  key: SshKey,
  command: string,
  knownHosts?: string,
): Promise<CommandResult> {
  const login = ["-p", String(port), "-l", user, "-i", key.privateKeyPath, "127.0.0.1"];
  const settings = [
    ...SETTINGS,
    `StrictHostKeyChecking=${knownHosts ? "yes" : "no"}`,
    `UserKnownHostsFile=${knownHosts ?? "/dev/null"}`,
  ].flatMap((setting) => ["-o", setting]);
  return run(["ssh", "-F", "none", ...settings, ...login, command]);
}
