import { glob, rm } from "node:fs/promises";
import { BootsealError, messageOf } from "../../../shared/errors.ts";
import { instanceOf } from "../../../shared/instances/instance.ts";
import { credentialHash } from "../../../shared/signing/claims.ts";
import { printable } from "../../exit.ts";
import { fetchReply, type Guest, type Reply } from "../reply.ts";
import type { Settings } from "../settings.ts";
import { readSmbiosField } from "../smbios.ts";
import type { State } from "../state.ts";
import { readToken } from "../token.ts";
import { discardKept, keep, readKept, report } from "./kept-reply.ts";

const OWNER_FILE = "owner.json";

/** The VM that this disk was last provisioned in. It outlives the reply, so that a spent token stays spent. */
interface Owner {
  uuid: string;
  /** The hash of the credential that it showed. */
  credential: string;
}

// What cloud-init keeps of an instance, user-data included, and the keys that sshd would answer with.
const IDENTITY = [
  "/var/lib/cloud/instance",
  "/var/lib/cloud/instances/*",
  "/var/lib/cloud/data/{instance-id,set-hostname,previous-hostname}",
  "/etc/ssh/ssh_host_*_key{,.pub}",
];

/** The reply that this very VM verified earlier. Needs no network. On a clone it erases the old instance. */
export async function keptSeed(settings: Settings, { state }: Guest): Promise<Reply | undefined> {
  const [kept, owner, uuid] = await Promise.all([readKept(state), readOwner(state), readUuid()]);
  if (!kept) return undefined;
  const token = await tokenShown(settings);
  // A host may withdraw or replace the token of a running instance.
  const isSameInstance = token === undefined || instanceOf(token) === kept.claims.sub;
  if (isSameInstance && !hasMoved(owner, uuid)) {
    // A replaced token is spent here too, even if the broker never hears of this boot.
    if (token) await claim(state, owner, uuid, await credentialHash(token)).catch(() => undefined);
    return kept;
  }
  await eraseInstance(state);
  console.error("bootseal-guest: this disk has moved to another VM, so its old instance was erased");
  return undefined;
}

/** A fresh reply. On a reboot, any failure leaves the kept one in force: errors are not signed. */
export async function currentSeed(settings: Settings, guest: Guest): Promise<Reply> {
  const kept = await keptSeed(settings, guest);
  if (kept && settings.rebootDeadline === 0) return kept;
  try {
    return await refresh(kept ? { ...settings, deadline: settings.rebootDeadline } : settings, guest, kept);
  } catch (error) {
    // A full disk must not cost a reboot the reply that it has.
    await report(guest.state, kept, error).catch(() => undefined);
    if (!kept) throw error;
    console.error(printable(`bootseal-guest: keeping the last verified reply: ${messageOf(error)}`));
    return kept;
  }
}

async function refresh(settings: Settings, guest: Guest, kept: Reply | undefined): Promise<Reply> {
  const uuid = await readUuid();
  const owner = await readOwner(guest.state);
  const token = await tokenShown(settings);
  // The broker would answer, and two VMs would be one instance.
  if (token && hasMoved(owner, uuid) && owner?.credential === (await credentialHash(token))) {
    throw new BootsealError(
      "failed",
      "the token belongs to the VM that this disk came from; give this VM its own",
    );
  }
  const reply = await fetchReply(settings, guest);
  const { sub: instance, credential } = reply.claims;
  // Only an attestation can name another instance here, and cloud-init has settled on the old one by now.
  if (kept && instance !== kept.claims.sub) {
    throw new BootsealError(
      "failed",
      `the broker takes this VM for ${instance}; a clone needs its own SMBIOS UUID`,
    );
  }
  await claim(guest.state, owner, uuid, credential ?? "");
  await keep(guest.state, reply);
  return reply;
}

/** Erasing cannot be undone, so a UUID that is unknown on either side is no proof of a move. */
function hasMoved(owner: Owner | undefined, uuid: string): boolean {
  return Boolean(owner?.uuid && uuid && owner.uuid !== uuid);
}

function readOwner(state: State): Promise<Owner | undefined> {
  return state.read<Owner>(OWNER_FILE).catch(() => undefined);
}

function claim(state: State, owner: Owner | undefined, uuid: string, credential: string): Promise<void> {
  return state.write(OWNER_FILE, { uuid: uuid || (owner?.uuid ?? ""), credential } satisfies Owner);
}

async function eraseInstance(state: State): Promise<void> {
  for (const path of await Array.fromAsync(glob(IDENTITY))) await rm(path, { recursive: true, force: true });
  // Last, so that a power cut leaves the job to be done again.
  await discardKept(state);
}

async function tokenShown(settings: Settings): Promise<string | undefined> {
  return settings.attestationCommand === undefined ? readToken(settings).catch(() => undefined) : undefined;
}

async function readUuid(): Promise<string> {
  return (await readSmbiosField("product_uuid"))?.toLowerCase() ?? "";
}
