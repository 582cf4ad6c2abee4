import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { countsOf, failedAt, READY, sendReport } from "../support/reports.ts";

const userDataOf = (id) => id.repeat(2000);

test("kill -9 in the midst of writes loses none that was acknowledged, and leaves none half written", async () => {
  let broker = await startBroker();
  const restart = { keys: broker.keys, settings: { BOOTSEAL_DATABASE: broker.database } };
  const tokens = new Map();
  let published = 0;
  await broker.publish(marked("m0"));

  for (let round = 1; round <= 5; round++) {
    const victim = broker;
    const register = async (worker) => {
      for (let index = 0; index < 1000; index++) {
        const id = `vm-${round}-${worker}-${index}`;
        tokens.set(id, (await victim.register(id, { userData: btoa(userDataOf(id)) })).token);
        if (tokens.size === 37 * round) void victim.stop("SIGKILL");
      }
    };
    const publish = async () => {
      for (const end = published + 1000; published < end; published++)
        await victim.publish(marked(`m${published + 1}`));
    };
    const outcomes = await Promise.allSettled([publish(), ...[1, 2, 3, 4].map(register)]);
    expect(outcomes.map(({ reason }) => reason?.name)).toEqual(Array(5).fill("TypeError"));

    broker = await startBroker(restart);
    const [, mark] = /final_message: m(\d+)/.exec(await broker.text("/vendor-data?os=a"));
    expect([published, published + 1]).toContain(Number(mark));
    for (const [id, token] of tokens)
      expect(await broker.text(`/seed/${token}/user-data`)).toBe(userDataOf(id));
  }
  for (const id of (await broker.api("GET", "/v1/instances?limit=1000")).body.instances) {
    expect((await broker.api("GET", `/v1/instances/${id}`)).body.userData.size).toBe(
      userDataOf(id).length,
    );
  }
  await broker.stop();
});

test("kill -9 among racing reports, updates, rebuilds and deletes leaves the counts true", async () => {
  let broker = await startBroker();
  const restart = { keys: broker.keys, settings: { BOOTSEAL_DATABASE: broker.database } };
  await broker.publish(marked("m0"));
  for (let round = 1; round <= 4; round++) {
    const victim = broker;
    const ids = Array.from({ length: 40 }, (_, n) => `vm-${round}-${n}`);
    const record = (id) => ({ userData: btoa(userDataOf(id)) });
    const instances = await Promise.all(ids.map((id) => victim.register(id, record(id))));
    await victim.publish(marked(`m${round}`));
    const deleted = [];
    let answered = 0;
    const changes = instances.flatMap(({ id, token }, n) => [
      sendReport(victim, token, n % 2 ? READY : failedAt("platform", "a.sh")),
      victim.api("PATCH", `/v1/instances/${id}`, record(id)),
      n % 3 || victim.api("POST", `/v1/instances/${id}/rebuild`),
      n % 4 ||
        victim
          .api("DELETE", `/v1/instances/${id}`)
          .then((it) => it.status === 204 && deleted.push(id)),
    ]);
    // The broker may answer all of those before the signal comes, so these updates go on until then.
    const keepUpdating = async (id) => {
      for (let count = 0; count < 1000; count++)
        await victim.api("PATCH", `/v1/instances/${id}`, record(id));
    };
    const outcomes = await Promise.allSettled([
      keepUpdating(ids.at(-1)),
      ...changes
        .filter((it) => it instanceof Promise)
        .map((it) => it.then(() => ++answered === 20 * round && victim.stop("SIGKILL"))),
    ]);
    expect(outcomes.map(({ status }) => status)).toContain("rejected");

    broker = await startBroker(restart);
    for (const id of ids) {
      const { status, body } = await broker.api("GET", `/v1/instances/${id}?secrets=true`);
      if (deleted.includes(id)) expect(status).toBe(404);
      else if (status !== 404) expect(body.userData.content).toBe(record(id).userData);
    }
    for (const revision of (await broker.api("GET", "/v1/revisions")).body.revisions) {
      const [health, read] = await countsOf(broker, revision);
      expect(health).toEqual(read);
    }
  }
  await broker.stop();
});
