import { findUndeclared } from "../../shared/catalog/declared.ts";
import { BootsealError, quoted } from "../../shared/errors.ts";
import { firstFew } from "../../shared/first-few.ts";
import { healthOf } from "../../shared/instances/health.ts";
import { type Channel, wasRolledBack } from "../../shared/store/channels.ts";
import type { Services } from "./context.ts";

const STEPS_NAMED = 3;

interface Gate {
  /** Lets a revision pass that has failed, was rolled back, or lacks one of the broker's labels. */
  force: boolean;
  minReady: number;
}

/**
 * Throws unless a revision may be promoted to a channel. Instances in format 1 need not be in the
 * census for this, since none of them has reported.
 */
export async function passGate(
  { store, settings, openRevision }: Services,
  revision: string,
  target: { name: string; channel: Channel | undefined },
  { force, minReady }: Gate,
): Promise<void> {
  const refuse = (reason: string): BootsealError =>
    new BootsealError("promotion-refused", `${reason}; publish a fix, or force the promotion`);
  const short = revision.slice(0, 12);
  if (!force && target.channel && wasRolledBack(target.channel, revision))
    throw refuse(`${target.name} was rolled back from revision ${short}`);
  if (!force && settings.defaultLabels.size > 0) {
    // No boot can show this fault, since a guest that is refused has no way to report.
    const { catalog } = await openRevision(revision);
    const fault = findUndeclared(catalog.tables ?? [])(settings.defaultLabels);
    if (fault)
      throw refuse(`revision ${short} would refuse the guests that get BOOTSEAL_LABELS: ${fault}`);
  }
  if (force && minReady === 0) return;

  const { ready, steps } = await healthOf(store, revision);
  if (!force && steps.length > 0) {
    const counted = steps.map(({ step, count }) => `${quoted(step)} (${count})`);
    const named = firstFew(counted, STEPS_NAMED);
    throw refuse(`platform steps failed in boots of revision ${short}: ${named}`);
  }
  if (ready < minReady) {
    const message = `revision ${short} has ${ready} of the ${minReady} good boots asked for`;
    throw new BootsealError("too-few-ready", message);
  }
}
