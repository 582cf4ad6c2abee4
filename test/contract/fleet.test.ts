import { beforeAll, expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { failedAt, healthOf, READY, search, sendReport } from "../support/reports.ts";
import { onEveryHost } from "./on-every-host.ts";

onEveryHost({ settings: { BOOTSEAL_LABELS: "region=eu" } }, (broker) => {
  const revisions = {};
  async function boot(id, channel, selector, report?) {
    const { token } = await broker.register(id, { selector: { ...selector, channel } });
    if (report) expect((await sendReport(broker, token, report)).status).toBe(204);
  }
  const promote = async (to, body) =>
    (await broker.api("POST", `/v1/channels/${to}/promote`, body)).body;
  const prune = async (body?) => (await broker.api("POST", "/v1/prune", body)).body;
  const DEBIAN = { os: "debian", release: "12" };

  beforeAll(async () => {
    for (const channel of ["stable", "bad", "good"])
      revisions[channel] = await broker.publish(marked(channel), channel);
    await boot("a", "bad", DEBIAN, failedAt("platform", "30-disks/map.sh", "runcmd"));
    await boot("a-1", "bad", { os: "Debian", release: "12" }, failedAt("platform", "runcmd"));
    await boot("a.2", "bad", { os: "ubuntu", labels: { region: "us" } }, READY);
    await boot("b", "bad", { os: "ubuntu" });
    await boot("c", "good", DEBIAN, READY);
    await boot("d", "good", DEBIAN, failedAt("tenant", "mine.sh"));
  });

  test("health counts a revision's boots and its failing platform steps, by image", async () => {
    const steps = [
      { step: "runcmd", count: 2 },
      { step: "30-disks/map.sh", count: 1 },
    ];
    expect(await healthOf(broker, revisions.bad)).toEqual({
      revision: revisions.bad,
      pending: 1,
      ready: 1,
      failed: 2,
      platformFailed: 2,
      steps,
      images: [
        { image: DEBIAN, pending: 0, ready: 0, failed: 2, platformFailed: 2, steps },
        { image: { os: "ubuntu" }, pending: 1, ready: 1, failed: 0, platformFailed: 0, steps: [] },
      ],
    });
    expect(await healthOf(broker, revisions.good)).toMatchObject({
      failed: 1,
      platformFailed: 0,
      steps: [],
    });
    expect((await healthOf(broker, "0".repeat(64))).code).toBe("unknown-revision");
  });

  test.each([1, 2, 100])("filters combine, over pages of %i", async (limit) => {
    const find = (query) => search(broker, `${query}&limit=${limit}`);
    expect(await find(`revision=${revisions.bad}`)).toEqual(["a", "a-1", "a.2", "b"]);
    expect((await find("state=Failed")).sort()).toEqual(["a", "a-1", "d"]);
    expect(await find(`state=failed&revision=${revisions.good}`)).toEqual(["d"]);
    expect(await find("os=Ubuntu")).toEqual(["a.2", "b"]);
    expect(await find("os=ubuntu&label.region=eu")).toEqual(["b"]);
    expect(await find("label.region=US&state=ready")).toEqual(["a.2"]);
    expect(await find("label.zone=a")).toEqual([]);
  });

  test("a summary has a row for each id", async () => {
    const { body } = await broker.api("GET", "/v1/instances?view=summary&limit=1");
    expect(body).toMatchObject({
      instances: ["a"],
      summaries: [{ id: "a", state: "failed", revision: revisions.bad, seed: "closed" }],
    });
  });

  test("a filter that is not understood is refused", async () => {
    for (const query of ["stat=failed", "state=broken", "os=", "revision=abc", "os=a&cursor=junk"])
      expect((await broker.api("GET", `/v1/instances?${query}`)).status, query).toBe(400);
  });

  test("promote refuses a failed platform step unless forced, and a tenant's failure blocks nothing", async () => {
    expect(await promote("gated", { from: "bad" })).toMatchObject({
      code: "promotion-refused",
      detail: expect.stringContaining('"30-disks/map.sh" (1)'),
    });
    expect((await promote("gated", { from: "good", minReady: 2, force: true })).code).toBe(
      "too-few-ready",
    );
    expect((await broker.api("GET", "/v1/channels/gated")).body.code).toBe("unknown-channel");
    expect((await promote("gated", { from: "good", minReady: 1 })).revision).toBe(revisions.good);
    expect((await promote("gated", { from: "bad", force: true })).revision).toBe(revisions.bad);
  });

  test("promote refuses a revision that the channel was rolled back from", async () => {
    await promote("back", { from: "stable" });
    await promote("back", { from: "good" });
    await broker.api("POST", "/v1/channels/back/rollback");
    expect((await promote("back", { from: "good" })).detail).toContain("was rolled back");
    expect((await promote("back", { from: "good", force: true })).revision).toBe(revisions.good);
  });

  test("a deleted channel stops serving, and its instances go on", async () => {
    await broker.publish(marked("typo"), "stabel");
    await boot("orphan", "stabel", DEBIAN);
    const serve = async () => (await broker.request("/vendor-data?os=a&channel=stabel")).status;
    expect(await serve()).toBe(200);
    const remove = async (name) => (await broker.api("DELETE", `/v1/channels/${name}`)).status;
    expect([await remove("stabel"), await remove("stabel"), await remove("stable")]).toEqual([
      204, 400, 409,
    ]);
    expect(await serve()).toBe(400);
    expect((await broker.api("PATCH", "/v1/instances/orphan", { hostname: "a" })).status).toBe(200);
  });

  test("prune removes only what no instance, channel, recent history or upload needs", async () => {
    const secret = await broker.publish(marked("secret"), "pruned");
    await boot("gone", "pruned", DEBIAN);
    await broker.api("DELETE", "/v1/instances/gone");
    const used = await broker.publish(marked("used"), "pruned");
    await boot("user", "pruned", DEBIAN);
    const recent = await broker.publish(marked("recent"), "pruned");
    const current = await broker.publish(marked("current"), "pruned");
    const uploaded = await broker.upload(marked("uploaded"));
    const read = async () => (await broker.api("GET", `/v1/revisions/${secret}`)).status;

    expect((await prune()).removed).toEqual([]);
    expect((await prune({ keep: 1, dryRun: true })).removed).toEqual([secret]);
    expect(await read()).toBe(200);
    const { removed, kept, more } = await prune({ keep: 1 });
    expect([removed, more, await read()]).toEqual([[secret], false, 404]);
    expect(
      Object.fromEntries(kept.map(({ revision, reason }) => [revision, reason])),
    ).toMatchObject({
      [used]: "an instance has it",
      [recent]: "it is in the recent history of pruned",
      [current]: "pruned serves it",
      [uploaded]: expect.stringContaining("uploaded"),
    });
    expect((await broker.api("GET", "/v1/objects/bases")).text).not.toContain(secret);
    await expect(broker.register("late", { revision: secret })).rejects.toThrow("400");
    expect(await broker.publish(marked("secret"), "pruned")).toBe(secret);
  });
});
