import { BootsealError } from "../errors.ts";
import type { Instance } from "./instance.ts";
import type { Report } from "./report.ts";

export const STATES = ["pending", "ready", "failed"] as const;
export type State = (typeof STATES)[number];

export function stateOf({ report }: Instance): State {
  return report?.content.state ?? "pending";
}

/** The revision that a guest has booted, or else the one that it is going to. */
export function bootRevisionOf({ report, seed }: Instance): string {
  return (report ?? seed).revision;
}

/** Returns the instance with a guest's report, or nothing if it has that very report already. */
export function withReport(instance: Instance, content: Report, now: number): Instance | undefined {
  const { report, seed } = instance;
  if (report && !report.isOutdated) {
    if (JSON.stringify(report.content) === JSON.stringify(content)) return undefined;
    throw new BootsealError("already-reported", "this token's first report stands");
  }
  const at = new Date(now).toISOString();
  return closingSeed({
    ...instance,
    report: { content, at, revision: seed.revision, selector: seed.selector },
  });
}

/** Closes the seed if the guest has said that it needs it no more. This never opens one. */
export function closingSeed(instance: Instance): Instance {
  const { report, record, hasLastingToken } = instance;
  const isSpent = report?.content.keepsSeed && !report.isOutdated;
  const mayClose = record.delivery === "seed-url" && !record.reusableSeed && !hasLastingToken;
  return isSpent && mayClose ? { ...instance, isSeedClosed: true } : instance;
}
