import { spawnSync } from "node:child_process";
import { failed } from "../../../shared/errors.ts";
import { entryIn } from "./users.ts";

/** No password has this hash. With `!`, an sshd that has no PAM would refuse the user's keys too. */
const NO_PASSWORD = "*";

/** Acts on a change of the record's hash, from `earlier` to `wanted`. Empty means none. */
export async function changePassword(name: string, earlier: string, wanted: string): Promise<void> {
  const [, current] = await entryIn("/etc/shadow", name);
  // A record that drops its password takes away only that one, and not one that the tenant chose.
  if (wanted === "" && current !== earlier) return;
  // The hash goes on standard input, since any user can read a command line.
  const result = spawnSync("chpasswd", ["-e"], {
    input: `${name}:${wanted || NO_PASSWORD}\n`,
  });
  if (result.status === 0) return;
  const reason = result.error ? result.error.message : String(result.stderr).trim();
  throw failed(
    `chpasswd failed: ${reason.slice(0, 300) || (result.signal ?? `status ${result.status}`)}`,
  );
}
