import { existsSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod/mini";
import { failed, messageOf } from "../../../shared/errors.ts";
import { warn } from "../../exit.ts";
import { reportToAzure } from "../azure/report-ready.ts";
import { standDownWalinuxagent } from "../azure/walinuxagent.ts";
import { tokenShown } from "../credential.ts";
import { fetchReply, type Reply } from "../reply.ts";
import { REPORTER_FILE, reporterOf } from "../reporter.ts";
import type { Settings } from "../settings.ts";
import { readUuid } from "../smbios.ts";
import { machineState } from "../state.ts";
import {
  type FileSet,
  ignoreDamaged,
  KEPT_FILES,
  type KeptReply,
  keep,
  readKept,
  resume,
  writeStatus,
} from "./kept-reply.ts";

const OWNER_FILE = "owner.json";

const ownerSchema = z.object({
  uuid: z.string(),
  /** The hash of the token or attestation that the VM presented. */
  credential: z.string(),
  /** The instance's id, or null once it is erased. It stands in for a damaged kept reply. */
  instance: z.nullish(z.string()),
});

/**
 * The owner is the VM that this disk was last provisioned in. Its record outlives the kept reply,
 * so that a clone cannot use the owner's token even after the reply has been erased.
 */
type Owner = z.infer<typeof ownerSchema>;

// These hold what cloud-init keeps of an instance, user-data included, and the SSH host keys.
const IDENTITY: FileSet[] = [
  { folder: "/var/lib/cloud", names: /^instance$/ },
  { folder: "/var/lib/cloud/instances", names: /./ },
  { folder: "/var/lib/cloud/data", names: /^(?:instance-id|set-hostname|previous-hostname)$/ },
  { folder: "/etc/ssh", names: /^ssh_host_.*_key(?:\.pub)?$/ },
];

/**
 * Returns the reply that this VM verified at an earlier boot, without using the network. If the
 * disk turns out to be a clone, it erases the old instance and returns nothing.
 */
export async function keptSeed(settings: Settings): Promise<Reply | undefined> {
  await standDownWalinuxagent();
  const [stored, uuid, shown] = await Promise.all([
    readKept("datasource"),
    readUuid(),
    tokenShown(settings),
  ]);
  const owner = (await readOwner()) ?? ownerIn(stored);
  if (!owner) return undefined;
  const isOwnersToken =
    shown && (shown.instance === owner.instance || shown.credential === owner.credential);
  const kept =
    stored && isOwnersToken && stored.claims.sub !== shown.instance
      ? ignoreDamaged("it names another instance than this VM's own token does")
      : stored;
  const instance = kept?.claims.sub ?? owner.instance;
  if (instance === null) return undefined;
  // A host may withdraw or replace the token of a running instance.
  const isSameInstance = !shown || instance === undefined || shown.instance === instance;
  // Either file may be the damaged one, so the VM has not moved if one of them has its UUID.
  if (isSameInstance && (stored?.uuid === uuid || !hasMoved(owner, uuid))) {
    // A replacement token is recorded as this VM's now, so that a clone cannot use it even if the
    // broker is not reached in this boot.
    await claim(owner, {
      uuid,
      credential: shown?.credential ?? owner.credential,
      instance: shown?.instance ?? (owner.instance === undefined ? instance : owner.instance),
    }).catch(() => undefined);
    return kept;
  }
  await eraseInstance(owner);
  warn("this disk has moved to another VM, so its old instance was erased");
  return undefined;
}

/** Returns the instance's data for this boot. On Azure, it also reports success or failure. */
export async function currentSeed(settings: Settings): Promise<Reply> {
  try {
    const seed = await freshOrKept(settings);
    await reportToAzure(settings);
    return seed;
  } catch (error) {
    await writeStatus(undefined, error).catch(() => undefined);
    await reportToAzure(settings, `bootseal-guest: ${messageOf(error)}`);
    throw error;
  }
}

/**
 * On a reboot, any failure leaves the kept reply in force. Errors are not signed, so a forged one
 * must not be able to take it away.
 */
async function freshOrKept(settings: Settings): Promise<Reply> {
  const kept = await keptSeed(settings);
  if (!kept) return refresh(settings);
  if (settings.rebootDeadline === 0) return resume(kept);
  return refresh({ ...settings, deadline: settings.rebootDeadline }, kept).catch((error) => {
    warn(`keeping the last verified reply: ${messageOf(error)}`);
    return resume(kept, error);
  });
}

async function refresh(settings: Settings, kept?: Reply): Promise<Reply> {
  const uuid = await readUuid();
  const owner = await readOwner();
  const shown = await tokenShown(settings);
  // The broker would accept the original VM's token from this clone, and two VMs would then be one
  // instance.
  if (shown && hasMoved(owner, uuid) && owner?.credential === shown.credential) {
    throw failed("the token belongs to the VM that this disk came from; give this VM its own");
  }
  const reply = await fetchReply(settings);
  const { sub: instance, credential = "" } = reply.claims;
  const held = [kept?.claims.sub, owner?.instance].filter(Boolean);
  // Only an attestation can name another instance at this point. It is too late to switch, because
  // cloud-init has already begun this boot as the old one.
  if (held.length > 0 && !held.includes(instance)) {
    throw failed(`the broker takes this VM for ${instance}; a clone needs its own SMBIOS UUID`);
  }
  await claim(owner, { uuid, credential, instance });
  await machineState.write(REPORTER_FILE, reporterOf(reply, settings, uuid));
  await keep({ ...reply, uuid: uuid || owner?.uuid });
  return reply;
}

/** Erasing cannot be undone, so a UUID that is unknown on either side is no proof of a move. */
function hasMoved(owner: Owner | undefined, uuid: string): boolean {
  return Boolean(owner?.uuid && uuid && owner.uuid !== uuid);
}

function readOwner(): Promise<Owner | undefined> {
  return machineState.read(OWNER_FILE, ownerSchema).catch(() => undefined);
}

/** The kept reply stands in for a damaged record of its owner. */
function ownerIn(kept: KeptReply | undefined): Owner | undefined {
  return kept && { uuid: kept.uuid ?? "", credential: kept.claims.credential ?? "" };
}

function claim(earlier: Owner | undefined, owner: Owner): Promise<void> {
  return machineState.write(OWNER_FILE, { ...owner, uuid: owner.uuid || (earlier?.uuid ?? "") });
}

async function eraseInstance(owner: Owner): Promise<void> {
  // The owner may be known only from the reply that is about to go. A full disk must not stop this.
  await machineState.write(OWNER_FILE, owner).catch(() => undefined);
  // The kept reply and its owner go last, so that after a power cut the next boot erases again.
  for (const { folder, names } of [...IDENTITY, KEPT_FILES]) {
    for (const name of existsSync(folder) ? await readdir(folder) : [])
      if (names.test(name)) await rm(join(folder, name), { recursive: true, force: true });
  }
  await machineState.write(OWNER_FILE, { ...owner, instance: null });
}
