import { LRUCache } from "lru-cache";
import { within } from "../../shared/deadline.ts";
import { hasCode } from "../../shared/errors.ts";
import { currentRevision } from "../../shared/store/channels.ts";
import { type ObjectStore, READ_DEADLINE_MS } from "../../shared/store/object-store.ts";
import { asStoreFault } from "../../shared/store/revisions.ts";
import { type LoadedRevision, type OpenRevision, refuseAsSlow } from "./revisions.ts";

const POINTER_TTL_MS = 5000;
// Reading a pointer before it expires gives a new revision time to load with nobody waiting.
const REFRESH_AFTER_MS = 3000;
// How long a request waits for a slow store before it takes the last good revision.
const PATIENCE_MS = 1000;
const REFRESH_DEADLINE_MS = 2 * READ_DEADLINE_MS + 1000;

interface Pointer {
  revision: LoadedRevision;
  refreshAt: number;
  freshUntil: number;
}

interface Refresh {
  startedAt: number;
  result: Promise<LoadedRevision>;
}

interface LiveChannelsOptions {
  store: ObjectStore;
  openRevision: OpenRevision;
  now: () => number;
  /** Keeps a refresh running after the request that started it has been answered. */
  inBackground: (work: Promise<unknown>) => void;
  onStale: (channel: string, error: unknown) => void;
}

/**
 * What each channel points at: at most five seconds old, or the last good one while the store
 * fails. A channel that the store says is absent has been deleted, which is no failure.
 */
export class LiveChannels {
  readonly #options: LiveChannelsOptions;
  readonly #pointers = new Map<string, Pointer>();
  readonly #refreshes = new Map<string, Refresh>();
  /** Unknown channels have a cache of their own, so that made-up names cannot evict real ones. */
  readonly #missing = new LRUCache<string, { error: unknown; until: number }>({ max: 1024 });

  constructor(options: LiveChannelsOptions) {
    this.#options = options;
  }

  /**
   * Returns the channel's revision if that is known without waiting for the store. One that will
   * soon be too old is read again in the background.
   */
  peek(channel: string, now: number): LoadedRevision | undefined {
    const pointer = this.#pointers.get(channel);
    if (!pointer || now >= pointer.freshUntil) return undefined;
    if (now >= pointer.refreshAt) this.#refresh(channel, now);
    return pointer.revision;
  }

  /**
   * Returns the channel's revision, reading the store if need be. It stops waiting at `deadline`, a
   * time on the broker's clock, but the read goes on for the next request.
   */
  async resolve(channel: string, deadline = Number.POSITIVE_INFINITY): Promise<LoadedRevision> {
    const now = this.#options.now();
    const fresh = this.peek(channel, now);
    if (fresh) return fresh;
    const missing = this.#missing.get(channel);
    if (missing && now < missing.until) throw missing.error;

    const lastGood = this.#pointers.get(channel)?.revision;
    const { startedAt, result } = this.#refresh(channel, now);
    const end = Math.min(deadline, startedAt + (lastGood ? PATIENCE_MS : REFRESH_DEADLINE_MS));
    return within(end - now, result, () => lastGood ?? refuseAsSlow());
  }

  /** Forgets a channel that this broker has just moved, so that its next reply shows the move. */
  expire(channel: string): void {
    const pointer = this.#pointers.get(channel);
    if (pointer) pointer.freshUntil = 0;
    this.#refreshes.delete(channel);
    this.#missing.delete(channel);
  }

  /** Like `expire`, but loads the new revision first. Guests get the old one until then. */
  async advance(channel: string): Promise<void> {
    // If this fails, the next request reads again and reports why.
    await this.#read(channel).catch((error) => isAbsence(error) && this.#pointers.delete(channel));
    this.expire(channel);
  }

  #refresh(channel: string, now: number): Refresh {
    const running = this.#refreshes.get(channel);
    if (running && now < running.startedAt + REFRESH_DEADLINE_MS) return running;
    // A refresh that was overtaken by a newer one must not record its older answer.
    const finish = (): boolean =>
      this.#refreshes.get(channel) === refresh && this.#refreshes.delete(channel);
    const result = this.#read(channel).then(
      (revision) => {
        const [refreshAt, freshUntil] = [now + REFRESH_AFTER_MS, now + POINTER_TTL_MS];
        if (finish()) this.#pointers.set(channel, { revision, refreshAt, freshUntil });
        return revision;
      },
      (error) => this.#recover(channel, error, finish()),
    );
    const refresh: Refresh = { startedAt: now, result };
    this.#refreshes.set(channel, refresh);
    this.#options.inBackground(result.catch(() => undefined));
    return refresh;
  }

  async #read(channel: string): Promise<LoadedRevision> {
    const id = await currentRevision(this.#options.store, channel);
    const held = this.#pointers.get(channel)?.revision;
    return held?.id === id ? held : this.#options.openRevision(id).catch(asStoreFault);
  }

  #recover(channel: string, error: unknown, isCurrent: boolean): LoadedRevision {
    const until = this.#options.now() + PATIENCE_MS;
    const lastGood = this.#pointers.get(channel);
    if (lastGood && !isAbsence(error)) {
      this.#options.onStale(channel, error);
      if (isCurrent) {
        lastGood.refreshAt = until;
        lastGood.freshUntil = Math.max(lastGood.freshUntil, until);
      }
      return lastGood.revision;
    }
    if (isCurrent) this.#pointers.delete(channel);
    if (isCurrent && hasCode(error, "unknown-channel"))
      this.#missing.set(channel, { error, until });
    throw error;
  }
}

function isAbsence(error: unknown): boolean {
  return hasCode(error, "unknown-channel") || hasCode(error, "nothing-published");
}
