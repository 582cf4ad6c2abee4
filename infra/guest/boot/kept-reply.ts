import { glob, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../../shared/errors.ts";
import { type BootRecord, receiptOf, STATUS_FILE } from "../receipt.ts";
import type { Reply } from "../reply.ts";
import type { State } from "../state.ts";

const REPLY_FILE = "reply.json";

/** The last verified reply, with the cloud's id for the instance if the cloud has one. It never expires. */
export type KeptReply = Reply & { cloudInstance?: string };

export function readKept(state: State): Promise<KeptReply | undefined> {
  return state.read(REPLY_FILE);
}

export async function keep(state: State, reply: KeptReply): Promise<void> {
  await state.write(REPLY_FILE, reply);
  await report(state, reply);
}

export async function discardKept(state: State): Promise<void> {
  // With any draft that a power cut left behind.
  for await (const name of glob([`${REPLY_FILE}*`, STATUS_FILE], { cwd: state.folder })) {
    await rm(join(state.folder, name), { force: true });
  }
}

/** Tells every user of the machine which reply is in force, and what went wrong. */
export function report(state: State, reply: Reply | undefined, error?: unknown): Promise<void> {
  const record: BootRecord = {
    provisioner: "cloud-init",
    receipt: reply && receiptOf(reply),
    problem: error === undefined ? undefined : messageOf(error),
  };
  return state.write(STATUS_FILE, record, { isPublic: true });
}
