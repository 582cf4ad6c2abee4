import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { folderOf } from "../../support/catalog.ts";
import { DIE_WITH_PARENT, run, withMounts } from "../../support/process.ts";

export const EVENT_LOG = "sys/kernel/security/tpm0/binary_bios_measurements";
export const REPORTS = "sys/kernel/config/tsm/report";

// The agent sees the guest's /dev and /sys, so it can never reach this machine's own hardware.
const MOUNTS = `cp --archive /dev/null /dev/random /dev/urandom dev
if [ -e tpm ]; then touch dev/tpmrm0; mount --bind tpm dev/tpmrm0; fi
mount --rbind dev /dev; mount --bind sys /sys`;

// Only the kernel can fill a folder as it is made. So the entry is there beforehand, and strace has
// the calls that make and remove it succeed. With --daemonize, the agent keeps this shell's pid.
const WITH_ENTRY = `ln -s entry /${REPORTS}/bootseal-$$
exec strace --daemonize --quiet=all --output=/dev/null --trace-path=/${REPORTS}/bootseal-$$ \
  --inject='/^(mkdir|rmdir|unlink):retval=0' "$@"`;

/** Lays out a guest with these files, whose hardware is what the test gives it. */
export async function createAttestingGuest(agent, broker, files = {}) {
  const root = await folderOf({ "dev/.keep": "", "sys/.keep": "", ...files });
  const at = (path) => join(root, path);

  /** A raw terminal stands for the TPM's device. `transmit` answers each command. */
  async function attachTpm(transmit) {
    const [program, ...args] = [...DIE_WITH_PARENT, "socat", "PTY,rawer,link=tpm", "STDIO"];
    const socat = spawn(program, args, { cwd: root });
    onTestFinished(() => void socat.kill());
    socat.stdout.on("data", async (command) => socat.stdin.write(await transmit(command)));
    await expect.poll(() => existsSync(at("tpm"))).toBe(true);
  }

  /** Returns the user-data that a fetch wrote, or else its exit status and message. */
  async function fetch(preset, { url = broker.url, deadline = "60" } = {}) {
    const { code, stderr } = await run(
      [
        ...withMounts(MOUNTS),
        ...(existsSync(at(`${REPORTS}/entry`)) ? ["sh", "-ec", WITH_ENTRY, "-"] : []),
        ...[...agent, "fetch", "--url", url, "--trust", broker.keys.paths.trust],
        ...["--attest", preset, "--deadline", deadline, "--out", "out", "--state", "state"],
      ],
      { cwd: root },
    );
    return code === 0 ? readFile(at("out/user-data"), "utf8") : `${code} ${stderr}`;
  }

  return { at, attachTpm, fetch };
}
