import * as z from "zod/mini";
import { messageOf } from "../../../shared/errors.ts";
import { imageClaimsSchema, instanceClaimsSchema } from "../../../shared/signing/claims.ts";
import { warn } from "../../exit.ts";
import { type BootRecord, receiptOf, STATUS_FILE, voucherSchema } from "../receipt.ts";
import type { Reply } from "../reply.ts";
import { REPORTER_FILE } from "../reporter.ts";
import type { Settings } from "../settings.ts";
import { machineState } from "../state.ts";
import { MANAGED_FILE } from "../sync/managed.ts";

const REPLY_FILE = "reply.json";

/** The entries of a folder whose names match a pattern. */
export interface FileSet {
  folder: string;
  names: RegExp;
}

/** What the agent stores of an instance, and any temporary copy that a power cut left. */
export const KEPT_FILES: FileSet = {
  folder: machineState.folder,
  names: new RegExp(`^(?:${REPORTER_FILE}|${REPLY_FILE}|${STATUS_FILE}|${MANAGED_FILE})`),
};

/**
 * The last verified reply, which is kept on disk for reboots and never expires. In beside mode it
 * has the cloud's id for the instance, and in datasource mode the VM's SMBIOS UUID.
 */
export type KeptReply = Reply & { cloudInstance?: string; uuid?: string | undefined };

const datasourceSchema = z.object({
  claims: instanceClaimsSchema,
  voucher: voucherSchema,
  uuid: z.optional(z.string()),
});
const besideSchema = z.object({
  claims: imageClaimsSchema,
  voucher: voucherSchema,
  cloudInstance: z.string(),
});

export async function readKept(mode: Settings["mode"]): Promise<KeptReply | undefined> {
  try {
    if (mode === "beside") return await machineState.read(REPLY_FILE, besideSchema);
    return await machineState.read(REPLY_FILE, datasourceSchema);
  } catch (error) {
    return ignoreDamaged(messageOf(error));
  }
}

/** A damaged reply counts as none, so that the next one from the broker replaces it. */
export function ignoreDamaged(reason: string): undefined {
  warn(`the kept reply is damaged, so the broker must give a new one: ${reason}`);
}

export async function keep(reply: KeptReply): Promise<void> {
  await machineState.write(REPLY_FILE, reply);
  await writeStatus(reply);
}

/**
 * Returns the kept reply, and updates the status file if it can. A full disk must not fail a
 * reboot.
 */
export async function resume(kept: Reply, error?: unknown): Promise<Reply> {
  await writeStatus(kept, error).catch(() => undefined);
  return kept;
}

/** Writes the status file, which tells any user which reply is in force and what went wrong. */
export function writeStatus(reply: Reply | undefined, error?: unknown): Promise<void> {
  const record: BootRecord = {
    provisioner: "cloud-init",
    receipt: reply && receiptOf(reply),
    problem: error === undefined ? undefined : messageOf(error),
  };
  return machineState.write(STATUS_FILE, record, { isPublic: true });
}
