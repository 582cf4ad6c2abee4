import { fromBase64 } from "../../shared/base64.ts";
import type { Bytes } from "../../shared/bytes.ts";
import { BootsealError, type ErrorCode, hasCode } from "../../shared/errors.ts";
import type { Kind, ObjectName } from "../../shared/store/layout.ts";
import { pages, search } from "./lists.ts";
import { type CallOptions, poll, type WaitOptions } from "./retry.ts";
import {
  type ClientOptions,
  connect,
  type Send,
  type WriteOptions,
  withDefaults,
} from "./transport.ts";
import type {
  BodyOf,
  Channel,
  Health,
  Instance,
  InstanceFilter,
  InstancePatch,
  InstanceRecord,
  InstanceSummary,
  QueryOf,
  ReplyOf,
  Revision,
  Tagged,
} from "./types.ts";
import { encode } from "./user-data.ts";

/**
 * A client of the management API, with one method for each operation in the OpenAPI.
 *
 * Every method throws only `BootsealError`. Besides the codes that it names, any may throw
 * `usage`, `invalid-request`, `unauthenticated`, `missing-scope`, `failed` for an answer that is not
 * a broker's, and a broker's other codes for a 503.
 *
 * A write that throws `unreachable`, `store-unavailable`, `internal` or `aborted` may have been
 * made. The client repeats only reads, `createRevision` and `importObject`.
 */
export class BootsealClient {
  readonly #send: Send;
  readonly #defaults: CallOptions;

  /**
   * @param options The broker's `url`, an API `token`, and the defaults of every call.
   * @throws `usage` if the URL or the token is malformed. The broker is not asked.
   */
  constructor(options: ClientOptions) {
    this.#send = connect(options);
    this.#defaults = withDefaults({}, options);
  }

  /**
   * Registers an instance under an id that is free.
   * @returns The instance, with the `token` and `seedUrl` that are shown only this once.
   * @throws `precondition-failed` if the id is taken, `invalid-record`, or `nothing-published`.
   */
  async createInstance(
    id: string,
    record: InstanceRecord,
    options?: CallOptions,
  ): Promise<Instance> {
    return this.#send(
      "putInstance",
      { names: [id], body: encode(record), onlyCreate: true },
      options,
    );
  }

  /**
   * Registers an instance, or gives one that exists this whole record and keeps its token.
   * @returns The instance, with a `token` only if it is new.
   * @throws `invalid-record`, `delivery-fixed` or `precondition-failed`.
   */
  async putInstance(id: string, record: InstanceRecord, options?: WriteOptions): Promise<Instance> {
    return this.#send("putInstance", { names: [id], body: encode(record) }, options);
  }

  /**
   * Registers an instance in place of any other of this id, whose token stops working.
   * @returns The instance, with its new `token`.
   * @throws `invalid-record` or `precondition-failed`.
   */
  async replaceInstance(
    id: string,
    record: InstanceRecord,
    options?: WriteOptions,
  ): Promise<Instance> {
    return this.#send("replaceInstance", { names: [id], body: encode(record) }, options);
  }

  /**
   * Changes the fields that `patch` names. The token and the status stay.
   * @returns The changed instance.
   * @throws `unknown-instance`, `invalid-record`, `delivery-fixed` or `precondition-failed`.
   */
  async updateInstance(
    id: string,
    patch: InstancePatch,
    options?: WriteOptions,
  ): Promise<Instance> {
    return this.#send("updateInstance", { names: [id], body: encode(patch) }, options);
  }

  /**
   * Prepares for a fresh disk: applies `patch`, takes the channel's revision and forgets the report.
   * @returns The instance, with its new `token`.
   * @throws `unknown-instance`, `invalid-record`, `delivery-fixed` or `precondition-failed`.
   */
  async rebuildInstance(
    id: string,
    patch: InstancePatch = {},
    options?: WriteOptions,
  ): Promise<Instance> {
    return this.#send("rebuildInstance", { names: [id], body: encode(patch) }, options);
  }

  /**
   * Ends an instance's token, and changes nothing else of its record.
   * @returns The instance, with its new `token`.
   * @throws `unknown-instance`, `precondition-failed`, or `delivery-fixed` if it is attested.
   */
  replaceInstanceToken(id: string, options?: WriteOptions): Promise<Instance> {
    return this.#send("replaceInstanceToken", { names: [id] }, options);
  }

  /**
   * Deletes an instance, with its user-data and its token.
   * @throws `unknown-instance`. With `ifMatch`, `precondition-failed` if it has changed or is gone.
   */
  async deleteInstance(id: string, options?: WriteOptions): Promise<void> {
    await this.#send("deleteInstance", { names: [id] }, options);
  }

  /**
   * Reads an instance. With `secrets`, that includes user-data and the other private content.
   * @returns The instance, which never has its token.
   * @throws `unknown-instance`.
   */
  getInstance(id: string, options: CallOptions & QueryOf<"getInstance"> = {}): Promise<Instance> {
    return this.#send("getInstance", { names: [id], query: { secrets: options.secrets } }, options);
  }

  /** Is like `getInstance`, but returns undefined if there is no such instance. */
  findInstance(
    id: string,
    options?: CallOptions & QueryOf<"getInstance">,
  ): Promise<Instance | undefined> {
    return unless("unknown-instance", this.getInstance(id, options));
  }

  /**
   * Reads an instance's user-data, which needs the `secrets` scope.
   * @returns Its bytes, or undefined if it has none.
   * @throws `unknown-instance`.
   */
  async getUserData(id: string, options?: CallOptions): Promise<Bytes | undefined> {
    const { userData } = await this.getInstance(id, { ...options, secrets: true });
    return userData && fromBase64(userData.content ?? "");
  }

  /**
   * Reads what the platform gives an instance, which needs the `secrets` scope.
   * @returns The rendered documents, without user-data.
   * @throws `unknown-instance`.
   */
  getInstanceSeed(id: string, options?: CallOptions): Promise<Tagged<ReplyOf<"getInstanceSeed">>> {
    return this.#send("getInstanceSeed", { names: [id] }, options);
  }

  /**
   * Waits until an instance's guest has reported, through any outage of the broker.
   * @returns The instance, whose `status.state` is `ready` or `failed`.
   * @throws `unknown-instance`. After `waitMs`, `not-reported` or the code of an ongoing outage.
   */
  async waitForReport(id: string, options: WaitOptions = {}): Promise<Instance> {
    const waiting = { ...options, ...withDefaults(options, this.#defaults) };
    return poll("not-reported", waiting, async (call) => {
      const instance = await this.getInstance(id, call);
      if (instance.status.state !== "pending") return instance;
      throw new BootsealError("not-reported", `${id} has not reported yet`);
    });
  }

  /**
   * Yields the id of each instance that passes `filter`, once, fetching pages as they are needed.
   * @throws `invalid-request` or `invalid-selector` for a bad filter.
   */
  async *listInstances(filter: InstanceFilter = {}, options?: CallOptions): AsyncGenerator<string> {
    for await (const { id } of search(this.#send, filter, undefined, options)) yield id;
  }

  /** Is like `listInstances`, but yields a `summary` with each id. A damaged instance has none. */
  listInstanceSummaries(
    filter: InstanceFilter = {},
    options?: CallOptions,
  ): AsyncGenerator<{ id: string; summary: InstanceSummary | undefined }> {
    return search(this.#send, filter, "summary", options);
  }

  /**
   * Stores a catalog. No guest sees it until a channel points at it.
   * @param catalog The result of `checkCatalog` or `checkCatalogFolder`, or any `files` as text.
   * @returns The `revision`, which is the same for the same catalog, and its `warnings`.
   * @throws `invalid-catalog`, also for the result of a check that failed.
   */
  async createRevision(
    { files }: { files?: Record<string, string> | undefined },
    options?: CallOptions,
  ): Promise<ReplyOf<"createRevision">> {
    if (!files) throw new BootsealError("invalid-catalog", "the catalog has not passed its check");
    return this.#send("createRevision", { body: { files } }, options);
  }

  /** Yields each stored revision, fetching pages as they are needed. */
  async *listRevisions(options?: CallOptions): AsyncGenerator<string> {
    for await (const page of pages(this.#send, "listRevisions", {}, options)) yield* page.revisions;
  }

  /**
   * Reads a stored catalog. Private layers show only a digest, unless `secrets` is set.
   * @returns The compiled catalog.
   * @throws `unknown-revision`.
   */
  getRevision(
    revision: string,
    options: CallOptions & QueryOf<"getRevision"> = {},
  ): Promise<Revision> {
    return this.#send(
      "getRevision",
      { names: [revision], query: { secrets: options.secrets } },
      options,
    );
  }

  /**
   * Counts the instances of a revision.
   * @returns The counts by state and by image, and the platform steps that fail most.
   * @throws `unknown-revision`.
   */
  getRevisionHealth(revision: string, options?: CallOptions): Promise<Health> {
    return this.#send("getRevisionHealth", { names: [revision] }, options);
  }

  /**
   * Removes revisions that no instance, channel or recent history needs.
   * @returns What was removed, and why the rest stay. Call again while `more` is true.
   */
  prune(body: BodyOf<"prune"> = {}, options?: CallOptions): Promise<ReplyOf<"prune">> {
    return this.#send("prune", { body }, options);
  }

  /** Yields the name of each channel, fetching pages as they are needed. */
  async *listChannels(options?: CallOptions): AsyncGenerator<string> {
    for await (const page of pages(this.#send, "listChannels", {}, options)) yield* page.channels;
  }

  /**
   * Reads a channel. With `verify`, the broker also checks that its store holds the revision.
   * @returns The channel's revision and history.
   * @throws `unknown-channel` or `store-damaged`.
   */
  getChannel(name: string, options: CallOptions & QueryOf<"getChannel"> = {}): Promise<Channel> {
    return this.#send("getChannel", { names: [name], query: { verify: options.verify } }, options);
  }

  /** Is like `getChannel`, but returns undefined if there is no such channel. */
  findChannel(
    name: string,
    options?: CallOptions & QueryOf<"getChannel">,
  ): Promise<Channel | undefined> {
    return unless("unknown-channel", this.getChannel(name, options));
  }

  /**
   * Points a channel at a stored `revision`, and creates the channel if need be.
   * @returns The channel.
   * @throws `unknown-revision`, or `conflict` if the channel is not at `expected`.
   */
  publish(channel: string, body: BodyOf<"publish">, options?: CallOptions): Promise<Channel> {
    return this.#send("publish", { names: [channel], body }, options);
  }

  /**
   * Points a channel at what the channel `from` serves.
   * @returns The channel.
   * @throws `promotion-refused`, `too-few-ready`, `unknown-channel`, or `conflict` if either moved.
   */
  promote(channel: string, body: BodyOf<"promote">, options?: CallOptions): Promise<Channel> {
    return this.#send("promote", { names: [channel], body }, options);
  }

  /**
   * Takes a channel back one step, or to `revision`.
   * @returns The channel.
   * @throws `unknown-channel`, or `conflict` if it is not at `expected` or has nowhere to go.
   */
  rollback(
    channel: string,
    body: BodyOf<"rollback"> = {},
    options?: CallOptions,
  ): Promise<Channel> {
    return this.#send("rollback", { names: [channel], body }, options);
  }

  /**
   * Deletes a channel and its history. Its instances keep their revisions.
   * @throws `unknown-channel`, or `conflict` for the default channel without `force`.
   */
  async deleteChannel(
    name: string,
    options: CallOptions & QueryOf<"deleteChannel"> = {},
  ): Promise<void> {
    await this.#send("deleteChannel", { names: [name], query: { force: options.force } }, options);
  }

  /** Yields the name of each stored object of one kind, for a backup. */
  async *listObjects(kind: Kind, options?: CallOptions): AsyncGenerator<string> {
    for await (const page of pages(this.#send, "listObjects", { names: [kind] }, options))
      yield* page.names;
  }

  /**
   * Reads a stored object for a backup, with any secrets in it.
   * @returns Its bytes, or undefined if there is no such object.
   * @throws `pruned` or `store-damaged`.
   */
  exportObject({ kind, name }: ObjectName, options?: CallOptions): Promise<Bytes | undefined> {
    return this.#send("exportObject", { names: [kind, name] }, options);
  }

  /**
   * Stores the bytes that `exportObject` gave.
   * @returns Whether the object was created, replaced or there already.
   * @throws `invalid-record`, `unknown-revision`, or `conflict` if it could undo a later change.
   */
  importObject(
    { kind, name }: ObjectName,
    body: Bytes,
    query: QueryOf<"importObject"> = {},
    options?: CallOptions,
  ): Promise<ReplyOf<"importObject">> {
    return this.#send("importObject", { names: [kind, name], query, body }, options);
  }
}

function unless<Found>(absent: ErrorCode, lookup: Promise<Found>): Promise<Found | undefined> {
  return lookup.catch((error) => {
    if (!hasCode(error, absent)) throw error;
    return undefined;
  });
}
