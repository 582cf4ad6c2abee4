import { BootsealError, hasCode } from "../errors.ts";

const ATTEMPTS = 8;

/**
 * Repeats a change that lost a race with another writer, so that racing writes end as if they had
 * run one after another.
 */
export async function retryingRaces<T>(change: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await change();
    } catch (error) {
      if (!hasCode(error, "conflict") || attempt === ATTEMPTS) throw error;
    }
  }
}

/**
 * Is like `retryingRaces`, but gives up with `busy` and not `conflict`. It is for reads and for
 * guests' requests, whose callers try again only after a 503.
 */
export function outlastingRaces<T>(work: () => Promise<T>): Promise<T> {
  return retryingRaces(work).catch((error) => {
    if (!hasCode(error, "conflict")) throw error;
    throw new BootsealError("busy", "the instance keeps changing; try again");
  });
}
