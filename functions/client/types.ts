// These types are derived from the operations that the broker runs, so the two cannot drift apart.
import type { InstanceRecord as WireRecord } from "../../shared/instances/record.ts";
import type { AnyOperation } from "../routes/api/api.ts";
import type { OperationId } from "../routes/api/endpoints.ts";
import type { Operation } from "../routes/api/operation.ts";

type TypesOf<Id> =
  Extract<AnyOperation, { id: Id }> extends Operation<
    OperationId,
    infer _Params,
    infer Query,
    infer _Body,
    infer Reply,
    infer Sent
  >
    ? { query: Query; body: Sent; reply: Reply }
    : never;

export type QueryOf<Id extends OperationId> = Optional<TypesOf<Id>["query"]>;
export type BodyOf<Id extends OperationId> = TypesOf<Id>["body"];
export type ReplyOf<Id extends OperationId> = TypesOf<Id>["reply"];
export type Tagged<Reply> = Reply & {
  /** The version of the instance, to pass as `ifMatch`. A guest's report does not change it. */
  etag: string;
};

type Optional<Fields> = { [Name in keyof Fields]?: Fields[Name] | undefined };
type Patch<Value> = Value extends unknown[]
  ? Value
  : Value extends object
    ? { [Name in keyof Value]?: Patch<Value[Name]> | null | undefined }
    : Value;

/** A tenant's user-data: bytes, text to be sent as UTF-8, or bytes that are in base64 already. */
export type UserData = Uint8Array | string | { base64: string };
export type WithUserData = { userData?: UserData | null | undefined };

/** Everything that describes one instance. */
export type InstanceRecord = Omit<WireRecord, "userData"> & WithUserData;
/** An RFC 7396 merge patch of a record: objects merge, null removes, and all else replaces. */
export type InstancePatch = Patch<Omit<WireRecord, "userData">> & WithUserData;
/** An instance with its status. Only the reply that makes a token has `token` and `seedUrl`. */
export type Instance = Tagged<ReplyOf<"getInstance">>;
/** What a list shows of an instance. */
export type InstanceSummary = NonNullable<ReplyOf<"listInstances">["summaries"]>[number];
/** The revision that a channel serves, and its history. */
export type Channel = ReplyOf<"getChannel">;
/** A compiled catalog. */
export type Revision = ReplyOf<"getRevision">;
/** How the boots of a revision went. */
export type Health = ReplyOf<"getRevisionHealth">;

/** An instance is listed only if it passes every filter that is given. */
export type InstanceFilter = Pick<QueryOf<"listInstances">, "state" | "revision" | "os"> & {
  labels?: Record<string, string> | undefined;
};
