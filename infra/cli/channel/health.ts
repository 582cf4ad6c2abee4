import type { Health } from "../../../shared/instances/health.ts";
import { remembered } from "../../../shared/remembered.ts";
import { api } from "../api-client.ts";
import { guestText, imageText, shortRevision } from "../output.ts";
import { isDamage } from "./revision.ts";

/** The health of the revision that a channel serves, or the reason why it cannot be read. */
export type ChannelHealth = { channel: string } & (Health | { error: string });

/** One channel's health in words. The terminal and the report each lay it out in their own way. */
export interface HealthText {
  heading: string;
  /** The cells under `HEALTH_COLUMNS`, for each image. */
  rows: string[][];
  steps: { step: string; where: string }[];
}

export const HEALTH_COLUMNS = ["Image", "Ready", "Pending", "Platform failed", "Tenant failed"];
export const STEPS_HEADING = "The platform steps that fail most:";
const MOST_STEPS = 10;
const MOST_IMAGES_FOR_A_STEP = 5;

/** Asks about every channel, unless `only` names one. */
export async function healthOfChannels(only?: string): Promise<ChannelHealth[]> {
  const names = only === undefined ? api().listChannels() : [only];
  const byRevision = new Map<string, Promise<Health>>();
  return Array.fromAsync(names, async (name): Promise<ChannelHealth> => {
    try {
      const { channel, revision } = await api().getChannel(name);
      const ask = (): Promise<Health> => api().getRevisionHealth(revision);
      return { channel, ...(await remembered(byRevision, revision, ask)) };
    } catch (error) {
      // One damaged channel must not hide the others.
      if (!isDamage(error)) throw error;
      return { channel: name, error: error.message };
    }
  });
}

export function healthText(health: ChannelHealth): HealthText {
  if ("error" in health)
    return { heading: `${health.channel} cannot be read: ${health.error}`, rows: [], steps: [] };
  const { channel, revision, ready, pending, failed, images, steps } = health;
  const counts =
    images.length > 0 ? `${ready} ready, ${pending} pending, ${failed} failed` : "no instances";
  return {
    heading: `${channel} serves ${shortRevision(revision)}: ${counts}`,
    rows: images.map((it) => [
      imageText(it.image),
      ...[it.ready, it.pending, it.platformFailed, it.failed - it.platformFailed].map(String),
    ]),
    steps: steps.slice(0, MOST_STEPS).map(({ step, count }) => {
      const names = images
        .filter((it) => it.steps.some((failure) => failure.step === step))
        .map((it) => imageText(it.image));
      const more = names.splice(MOST_IMAGES_FOR_A_STEP).length > 0 ? " and others" : "";
      const on = names.length > 0 ? ` on ${names.join(", ")}${more}` : "";
      return { step: guestText(step), where: `${count} failed${on}` };
    }),
  };
}
