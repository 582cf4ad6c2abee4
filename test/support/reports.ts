import { ed25519Key } from "./ssh-keys.ts";

export const HOST_KEY = ed25519Key().split(" ").slice(0, 2).join(" ");
export const READY = { state: "ready", hostKeys: [HOST_KEY], keepsSeed: true };
export const failedAt = (side, ...steps) => ({
  ...READY,
  state: "failed",
  failures: steps.map((step) => ({ side, step })),
});

/** Reports as a stock guest does. */
export const sendReport = (broker, token, report = READY) =>
  broker.request(`/seed/${token}/report`, { method: "POST", body: JSON.stringify(report) });

/** Registers an instance, and sends its report, which the broker must accept. */
export async function boot(broker, id, report, record = {}) {
  const view = await broker.register(id, record);
  const reply = await sendReport(broker, view.token, report);
  if (reply.status !== 204) throw new Error(`${id}'s report was refused: ${await reply.text()}`);
  return view;
}

export const healthOf = async (broker, revision) =>
  (await broker.api("GET", `/v1/revisions/${revision}/health`)).body;

/** The ids that a search finds, over all of its pages. */
export async function search(broker, query) {
  const ids = [];
  for (let cursor = ""; cursor !== undefined; ) {
    const { body } = await broker.api(
      "GET",
      `/v1/instances?${query}${cursor && `&cursor=${encodeURIComponent(cursor)}`}`,
    );
    ids.push(...body.instances);
    cursor = body.cursor;
  }
  return ids;
}

/** Counts a revision's instances twice: by its health, and by reading every instance. */
export async function countsOf(broker, revision) {
  const { pending, ready, failed } = await healthOf(broker, revision);
  const read = { pending: 0, ready: 0, failed: 0 };
  for (const id of await search(broker, "limit=1000")) {
    const { body } = await broker.api("GET", `/v1/instances/${id}`);
    if ((body.status.revision ?? body.revision) === revision) read[body.status.state]++;
  }
  return [{ pending, ready, failed }, read];
}
