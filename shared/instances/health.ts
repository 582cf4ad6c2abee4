import * as z from "zod";
import { forEachAtOnce } from "../at-once.ts";
import { readReplaceable } from "../store/checksummed.ts";
import { listAll, type ObjectStore, READS_AT_ONCE } from "../store/object-store.ts";
import { bootRevisionOf } from "./life.ts";
import {
  type Boot,
  bootOf,
  censusPrefix,
  type Entry,
  parseEntry,
  UNCOUNTED,
} from "./storage/census.ts";
import { changingIds } from "./storage/journal.ts";
import { findPrevious } from "./storage/read.ts";

const MOST_STEPS = 100;

const countsSchema = z.object({
  pending: z.int(),
  ready: z.int(),
  failed: z.int().describe("On either side."),
  platformFailed: z.int().describe("Those of the failed in which a platform step failed."),
  steps: z
    .array(z.object({ step: z.string(), count: z.int() }))
    .describe("The platform's most frequent failures. The names are the guests' word."),
});

const optional = z.string().optional();
const imageSchema = z.object({
  os: z.string(),
  release: optional,
  arch: optional,
  variant: optional,
});

export const healthSchema = z.object({
  revision: z.string(),
  ...countsSchema.shape,
  images: z.array(z.object({ image: imageSchema, ...countsSchema.shape })),
});

export type Health = z.output<typeof healthSchema>;
type Counted = Boot & { count: number };

/** Counts a revision's instances from the census, with one read for each distinct outcome. */
export async function healthOf(store: ObjectStore, revision: string): Promise<Health> {
  const entries = (await listAll(store, censusPrefix(revision)))
    .map(parseEntry)
    .filter(({ digest }) => digest !== UNCOUNTED);
  const changing = await changingIds(store);
  const doubtful: string[] = [];
  const settled: Entry[] = [];
  for (const [id, own] of Map.groupBy(entries, ({ id }) => id)) {
    if (own.length > 1 || changing.has(id)) doubtful.push(id);
    else settled.push(...own);
  }

  const boots: Counted[] = [];
  const groups = Map.groupBy(settled, ({ digest }) => digest).values();
  await forEachAtOnce(groups, READS_AT_ONCE, async (alike) => {
    for (const [index, { key, id }] of alike.entries()) {
      const boot = (await readReplaceable<Boot>(store, key))?.value;
      if (boot) {
        boots.push({ ...boot, count: alike.length - index });
        return;
      }
      // The instance has changed since the listing, or its entry is damaged.
      doubtful.push(id);
    }
  });
  await forEachAtOnce(doubtful, READS_AT_ONCE, async (id) => {
    const instance = (await findPrevious(store, id))?.value;
    if (instance && bootRevisionOf(instance) === revision)
      boots.push({ ...bootOf(instance), count: 1 });
  });

  const byImage = Map.groupBy(boots, ({ image }) => JSON.stringify(image));
  const images = [...byImage.keys()]
    .sort()
    .map((key) => ({ image: JSON.parse(key), ...countsOf(byImage.get(key) ?? []) }));
  return { revision, ...countsOf(boots), images };
}

function countsOf(boots: Counted[]): z.output<typeof countsSchema> {
  const counts = { pending: 0, ready: 0, failed: 0, platformFailed: 0 };
  const failures = new Map<string, number>();
  for (const { state, steps, count } of boots) {
    counts[state] += count;
    if (steps.length > 0) counts.platformFailed += count;
    for (const step of steps) failures.set(step, (failures.get(step) ?? 0) + count);
  }
  const steps = Array.from(failures, ([step, count]) => ({ step, count }));
  steps.sort((a, b) => b.count - a.count || (a.step < b.step ? -1 : 1));
  return { ...counts, steps: steps.slice(0, MOST_STEPS) };
}
