import * as z from "zod";
import { BootsealError } from "../../../shared/errors.ts";
import {
  CHANNEL_NAME,
  DEFAULT_CHANNEL,
  unknownChannel,
} from "../../../shared/selector/selector.ts";
import {
  CHANNELS,
  type Channel,
  findChannel,
  type Move,
  moveChannel,
  previousRevision,
} from "../../../shared/store/channels.ts";
import { endRestore } from "../../../shared/store/restore.ts";
import { asStoreFault, loadRevision } from "../../../shared/store/revisions.ts";
import type { Services } from "../../broker/context.ts";
import { passGate } from "../../broker/gate.ts";
import { listing } from "./listing.ts";
import { named } from "./names.ts";
import { type Call, type Outcome, operation } from "./operation.ts";
import { revisionField } from "./revisions.ts";

const channelField = z
  .string()
  .toLowerCase()
  .regex(CHANNEL_NAME, "must be up to 64 letters, digits, . _ and -");
const params = z.object({ channel: channelField });
const expected = revisionField
  .nullish()
  .describe(
    "Fail with 409 unless the channel points at this now. Null means that it must be absent or damaged.",
  );
const channelReply = named(
  "Channel",
  z.object({
    channel: z.string(),
    revision: revisionField,
    history: z
      .array(
        named(
          "Move",
          z.object({
            revision: revisionField,
            action: z.enum(["publish", "promote", "rollback"]),
            by: z.string(),
            at: z.string(),
          }),
        ),
      )
      .describe("Newest first."),
  }),
);
const moving = {
  scopes: ["publish" as const],
  params,
  statuses: { 200: "The channel, moved" },
  reply: channelReply,
};

type ChannelReply = z.infer<typeof channelReply>;
type MoveCall = Call<{ channel: string }, unknown, { expected?: string | null | undefined }>;

const listChannels = listing("channels", "ChannelPage", {
  id: "listChannels",
  summary: "List the channels.",
  scopes: ["read", "publish"],
});

const getChannel = operation({
  id: "getChannel",
  summary: "Read a channel's revision and history.",
  scopes: ["read", "publish"],
  params,
  query: z.strictObject({
    verify: z
      .stringbool()
      .default(false)
      .describe("Fail with 503 unless the store itself holds the channel's revision, whole."),
  }),
  statuses: { 200: "The channel" },
  reply: channelReply,
  async handle({ params: { channel }, query }, { store }) {
    const found = existing(channel, await findChannel(store, channel));
    if (query.verify) await loadRevision(store, found.revision).catch(asStoreFault);
    return { body: { channel, ...found } };
  },
});

const publish = operation({
  ...moving,
  id: "publish",
  summary: "Point a channel at a stored revision, creating the channel if need be.",
  body: { schema: named("PublishRequest", z.strictObject({ revision: revisionField, expected })) },
  handle: (call, services) => move(call, services, "publish", () => call.body.revision),
});

const promote = operation({
  ...moving,
  id: "promote",
  summary:
    "Point a channel at what another one serves. Fails with 409 if a platform step has failed in that revision, if the channel was rolled back from it, or if its values lack one of the broker's own labels.",
  body: {
    schema: named(
      "PromoteRequest",
      z.strictObject({
        from: channelField,
        revision: revisionField
          .optional()
          .describe("Fail with 409 unless the other channel serves this."),
        expected,
        force: z
          .boolean()
          .default(false)
          .describe("Promote it despite a failure, a rollback or a missing label."),
        minReady: z
          .int()
          .min(0)
          .default(0)
          .describe("Fail with 409 unless this many have reported ready."),
      }),
    ),
  },
  async handle(call, services) {
    const { from, revision: reviewed } = call.body;
    const { revision } = existing(from, await findChannel(services.store, from));
    if (reviewed && reviewed !== revision)
      throw new BootsealError("conflict", `${from} has moved on to ${revision}`);
    return move(call, services, "promote", async (channel) => {
      // Repeating a promotion changes nothing, so it has nothing to refuse.
      if (channel?.revision !== revision)
        await passGate(services, revision, { name: call.params.channel, channel }, call.body);
      return revision;
    });
  },
});

const rollback = operation({
  ...moving,
  id: "rollback",
  summary: "Go back one step, or to a named revision.",
  body: {
    schema: named(
      "RollbackRequest",
      z.strictObject({ revision: revisionField.optional(), expected }),
    ),
  },
  async handle(call, services) {
    const { channel } = call.params;
    // A move takes a damaged channel for a missing one, so this read reports the damage first.
    await findChannel(services.store, channel);
    return move(call, services, "rollback", (current) => {
      const previous = previousRevision(existing(channel, current));
      const target = call.body.revision ?? previous;
      if (!target)
        throw new BootsealError("conflict", `${channel} has no earlier revision to go back to`);
      return target;
    });
  },
});

const deleteChannel = operation({
  id: "deleteChannel",
  summary: "Delete a channel, with its history. Its instances keep their revisions.",
  scopes: ["publish"],
  params,
  query: z.strictObject({
    force: z.stringbool().default(false).describe("Needed for the default channel."),
  }),
  statuses: { 204: "Deleted" },
  async handle({ params: { channel }, query }, { store, channels }) {
    // The channel is not parsed, so that a damaged one can be deleted too.
    if (!(await store.get(CHANNELS + channel))) throw unknownChannel(channel);
    if (channel === DEFAULT_CHANNEL && !query.force) {
      const message = `every guest that names no channel needs ${channel}; force the delete if you mean it`;
      throw new BootsealError("conflict", message);
    }
    await endRestore(store);
    await store.delete(CHANNELS + channel);
    channels.expire(channel);
    return { status: 204 };
  },
});

async function move(
  { params: { channel }, body, token, log }: MoveCall,
  { store, channels, now }: Services,
  action: Move["action"],
  choose: (current: Channel | undefined) => string | Promise<string>,
): Promise<Outcome<ChannelReply>> {
  const moved = await moveChannel(store, channel, body.expected, async (current) => ({
    revision: await choose(current),
    action,
    by: token.name,
    at: new Date(now()).toISOString(),
  }));
  channels.expire(channel);
  log.revision = moved.revision;
  return { body: { channel, ...moved } };
}

function existing(name: string, channel: Channel | undefined): Channel {
  if (!channel) throw unknownChannel(name);
  return channel;
}

export const channelOperations = [
  listChannels,
  getChannel,
  publish,
  promote,
  rollback,
  deleteChannel,
];
