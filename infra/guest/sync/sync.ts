import { failed, messageOf } from "../../../shared/errors.ts";
import type { Access } from "../../../shared/signing/claims.ts";
import { warn } from "../../exit.ts";
import { readToken } from "../credential.ts";
import { fetchAccess, readBroker } from "../exchange.ts";
import { raiseFloor } from "../floors.ts";
import { IMAGE_PATHS, type Settings } from "../settings.ts";
import { machineState } from "../state.ts";
import { syncKeys } from "./key-files.ts";
import { MANAGED_FILE, type Managed, managedSchema } from "./managed.ts";
import { changePassword } from "./password.ts";
import { findUser } from "./users.ts";

const ATTEMPT_MS = 30_000;

/** Brings this machine's SSH keys and admin password in line with its record. */
export async function sync(settings: Settings): Promise<void> {
  const managed = await machineState.read(MANAGED_FILE, managedSchema);
  if (!managed) throw failed("no first boot has recorded which accounts to sync");
  const access = await currentAccess(settings, managed.instance);

  // One user's odd files must not keep a dropped key or password working elsewhere.
  const problems: string[] = [];
  for (let index = 0; index < managed.accounts.length; index++) {
    await syncAccount(managed, index, access).catch((error) => {
      problems.push(
        `cannot sync the keys of ${managed.accounts[index]?.name}: ${messageOf(error)}`,
      );
    });
  }
  await syncPassword(managed, access).catch((error) => {
    problems.push(`cannot sync the password: ${messageOf(error)}`);
  });
  if (problems.length > 0) throw failed(problems.join("; "));
}

/** This makes one attempt, so that a fleet adds no load to a broker in trouble. */
async function currentAccess(settings: Settings, instance: string): Promise<Access> {
  const broker = await readBroker(settings, IMAGE_PATHS.trust, machineState);
  const attempt = { ...broker, signal: AbortSignal.timeout(ATTEMPT_MS) };
  const { claims, voucher } = await fetchAccess(attempt, await readToken(settings));
  // A host could otherwise get in by giving the VM the token of an instance of its own.
  if (claims.sub !== instance)
    throw failed(`this machine is ${instance}, but its token is that of ${claims.sub}`);
  await raiseFloor(machineState, voucher);
  return claims.access;
}

async function syncAccount(managed: Managed, index: number, { sshKeys }: Access): Promise<void> {
  const account = managed.accounts[index];
  const user = account && (await findUser(account.name));
  // The tenant may have removed the account.
  if (!account || !user) return;
  await syncKeys(user, account, sshKeys);
  if (account.firstKeys.length === 0) return;
  managed.accounts[index] = { ...account, firstKeys: [], ownKeys: [] };
  await machineState.write(MANAGED_FILE, managed);
}

async function syncPassword(managed: Managed, { admin }: Access): Promise<void> {
  const name = managed.passwordUser;
  if (!name || !(await findUser(name))) return;
  if (admin && admin.name !== name)
    warn(
      `sync makes no account, so ${admin.name} gets no password and the keys still open ${name}`,
    );
  const earlier = managed.passwordHash ?? "";
  const wanted = admin?.name === name ? (admin.passwordHash ?? "") : "";
  if (wanted === earlier) return;
  await changePassword(name, earlier, wanted);
  managed.passwordHash = wanted;
  await machineState.write(MANAGED_FILE, managed);
}
