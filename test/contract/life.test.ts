import { randomBytes } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { createRecipient } from "../../shared/signing/encrypt.ts";
import { verifyInstanceData } from "../../shared/signing/verify.ts";
import { marked } from "../support/catalog.ts";
import { failedAt, HOST_KEY, healthOf, READY, search, sendReport } from "../support/reports.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

const PARTS = ["meta-data", "user-data", "vendor-data", "network-config", "ignition"];

onEveryHost({}, (broker) => {
  let revision;
  beforeAll(async () => {
    revision = await broker.publish(marked("first"));
  });
  const get = (id) => broker.api("GET", `/v1/instances/${id}?secrets=true`);
  const statusOf = async (id) => (await get(id)).body.status;
  const patch = (id, body, options?) => broker.api("PATCH", `/v1/instances/${id}`, body, options);
  const seedStatus = async (token) => (await broker.request(`/seed/${token}/meta-data`)).status;

  test("a report sets the status and closes every part of the seed, and keeps the ETag", async () => {
    const { token, status, createdBy } = await broker.register("closing", { userData: btoa("x") });
    expect(status).toEqual({ state: "pending", failures: [], hostKeys: [], seed: "open" });
    expect(createdBy).toBe("admin");
    const before = await get("closing");
    const report = { ...READY, hostKeys: [`${HOST_KEY} root@closing\n`] };
    expect((await sendReport(broker, token, report)).status).toBe(204);

    const after = await get("closing");
    expect(after.headers.get("etag")).toBe(before.headers.get("etag"));
    expect(after.body).toEqual({
      ...before.body,
      status: {
        state: "ready",
        reportedAt: expect.any(String),
        revision,
        failures: [],
        hostKeys: [HOST_KEY],
        seed: "closed",
      },
    });
    for (const part of PARTS)
      await expectProblem(await broker.request(`/seed/${token}/${part}`), 410, "seed-closed");
    expect(await seedStatus("closing.wrong")).toBe(404);
  });

  test("the first report stands, and a repeat of it succeeds", async () => {
    const { token } = await broker.register("twice");
    const report = failedAt("platform", "30-disks/map.sh");
    const replies = await Promise.all([1, 2, 3].map(() => sendReport(broker, token, report)));
    expect(replies.map(({ status }) => status)).toEqual([204, 204, 204]);
    const first = await statusOf("twice");
    await expectProblem(await sendReport(broker, token), 409, "already-reported");
    expect((await sendReport(broker, token, report)).status).toBe(204);
    expect(await statusOf("twice")).toEqual(first);
    expect(first).toMatchObject({ state: "failed", failures: report.failures });
  });

  test("a seed stays open for a guest that will fetch again, and for a reusable record", async () => {
    const fetching = await broker.register("fetching");
    await sendReport(broker, fetching.token, { state: "ready" });
    const reusable = await broker.register("reusable", { reusableSeed: true });
    await sendReport(broker, reusable.token);
    expect([await seedStatus(fetching.token), await seedStatus(reusable.token)]).toEqual([
      200, 200,
    ]);
    await patch("reusable", { reusableSeed: null });
    expect(await seedStatus(reusable.token)).toBe(410);
  });

  test("no update opens a seed, and a new token opens it until the next report", async () => {
    const { token } = await broker.register("reopen");
    await sendReport(broker, token, failedAt("tenant", "runcmd"));
    await patch("reopen", { reusableSeed: true });
    await broker.register("reopen", { hostname: "other" });
    expect(await seedStatus(token)).toBe(410);

    const { body } = await broker.api("POST", "/v1/instances/reopen/token");
    expect(body.status).toMatchObject({ state: "failed", seed: "open" });
    await patch("reopen", {});
    expect([await seedStatus(token), await seedStatus(body.token)]).toEqual([404, 200]);
    await expectProblem(await sendReport(broker, token), 404, "unknown-instance");
    await sendReport(broker, body.token);
    expect(await statusOf("reopen")).toMatchObject({ state: "ready", seed: "closed" });
  });

  test("one guest cannot report for another", async () => {
    const one = await broker.register("one");
    await broker.register("other");
    const verifying = await broker.register("verifying", { delivery: "token" });
    for (const token of [one.token.replace("one.", "other."), verifying.token, "other."])
      await expectProblem(await sendReport(broker, token), 404, "unknown-instance");
    await expectProblem(
      await sendReport(broker, one.token, { ...READY, id: "other" }),
      400,
      "invalid-request",
    );
    for (const id of ["one", "other", "verifying"])
      expect((await statusOf(id)).state).toBe("pending");
  });

  test.each([
    [
      "output",
      { ...READY, state: "failed", failures: [{ side: "tenant", step: "a", output: "b" }] },
    ],
    ["a second line in a key", { ...READY, hostKeys: [`${HOST_KEY} a\n* ${HOST_KEY}`] }],
    ["a known_hosts marker", { ...READY, hostKeys: [`@cert-authority * ${HOST_KEY}`] }],
    ["failures though it is ready", { ...failedAt("platform", "a"), state: "ready" }],
    ["no state", {}],
  ])("a report with %s is refused", async (_, report) => {
    const { token } = await broker.register(crypto.randomUUID());
    await expectProblem(await sendReport(broker, token, report), 400, "invalid-request");
    expect(await seedStatus(token)).toBe(200);
  });

  test("a report over 64 KiB is refused", async () => {
    const { token } = await broker.register("large");
    const report = failedAt("tenant", "x".repeat(65 * 1024));
    await expectProblem(await sendReport(broker, token, report), 413, "too-large");
  });

  test("a verifying guest reports with the token in its reply, which is good for nothing else", async () => {
    const { token } = await broker.register("agent", { delivery: "token" });
    const post = (path, body) =>
      broker.request(path, { method: "POST", body: JSON.stringify(body) });
    const [recipient, nonce] = [await createRecipient(), "0123456789abcdef"];
    const fetchWith = (credential) =>
      post("/instance-data", { delivery: "token", credential, nonce, key: recipient.key });
    const { claims } = await verifyInstanceData(
      await recipient.decrypt(await (await fetchWith(token)).text()),
      {
        trust: broker.keys.trust,
        nonce,
        credential: token,
        recipient: recipient.key,
      },
    );
    const report = (credential) => post("/instance-report", { credential, report: READY });

    expect((await fetchWith(claims["report-token"])).status).toBe(404);
    expect((await report(token)).status).toBe(404);
    expect((await report(claims["report-token"])).status).toBe(204);
    expect(await statusOf("agent")).toMatchObject({ state: "ready", hostKeys: [HOST_KEY] });
    expect((await fetchWith(token)).status).toBe(200);
    await broker.api("POST", "/v1/instances/agent/rebuild");
    expect((await report(claims["report-token"])).status).toBe(404);
  });

  test("a patch changes what it names and nothing else, with only the instances scope", async () => {
    const userData = randomBytes(100_000).toString("base64");
    const script = `#!/bin/sh\n${"echo a long script\n".repeat(500)}`;
    const { token } = await broker.register("patched", {
      selector: { os: "debian", labels: { zone: "a", rack: "1" } },
      admin: { name: "ops", passwordHash: "$6$salt$0123456789abcdef" },
      platform: { "a.sh": script, "b.sh": "#!/bin/sh\n" },
      networkConfig: "version: 2\nethernets: {}\n",
      hostname: "old",
      userData,
    });
    const { hostname: _, ...before } = (await get("patched")).body;
    const sshKeys = [ed25519Key()];
    const change = {
      sshKeys,
      hostname: null,
      selector: { labels: { rack: null } },
      platform: { "b.sh": null },
    };
    const reply = await patch("patched", change, { token: broker.keys.tokens.instances });
    expect(reply.text).not.toMatch(/long script|\$6\$/);
    expect((await get("patched")).body).toEqual({
      ...before,
      sshKeys,
      selector: { os: "debian", labels: { zone: "a" } },
      platform: { "a.sh": before.platform["a.sh"] },
      updatedAt: expect.any(String),
      updatedBy: "only-instances",
    });
    const served = await (await broker.request(`/seed/${token}/user-data`)).bytes();
    expect(Buffer.from(served).toString("base64")).toBe(userData);
    expect(await broker.text(`/seed/${token}/meta-data`)).toContain("labels:\n  zone: a\n");
    expect((await patch("patched", { userData: null })).body.userData).toBeUndefined();
  });

  test("a patch that is bad, stale or for no instance changes nothing", async () => {
    await broker.register("steady");
    const before = await get("steady");
    const stale = { headers: { "if-match": '"other"' } };
    const deep = Array.from({ length: 100 }).reduce((inner) => ({ a: inner }), 1);
    const codes = [
      await patch("steady", { hostname: "not a name" }),
      await patch("steady", { selector: null }),
      await patch("steady", { metaData: deep }),
      await patch("steady", JSON.parse('{"metaData": {"__proto__": {"a": 1}}}')),
      await patch("steady", { delivery: "token" }),
      await patch("steady", []),
      await patch("steady", {}, stale),
      await patch("absent", {}),
    ].map(({ body }) => body.code);
    expect(codes).toEqual([
      ...Array(4).fill("invalid-record"),
      "delivery-fixed",
      "invalid-request",
      "precondition-failed",
      "unknown-instance",
    ]);
    expect((await get("steady")).text).toBe(before.text);
  });

  test("an update keeps the revision unless it names another, or another channel", async () => {
    const [named, canary] = [
      await broker.upload(marked("named")),
      await broker.publish(marked("next"), "canary"),
    ];
    const { token } = await broker.register("moving", { revision: named });
    await sendReport(broker, token);
    expect((await patch("moving", { hostname: "a" })).body.revision).toBe(named);
    expect((await patch("moving", { selector: { channel: "Canary" } })).body.revision).toBe(canary);
    // The instance never ran the canary revision, so its report does not count there.
    expect(await healthOf(broker, canary)).toMatchObject({ pending: 0, ready: 0 });
    await patch("moving", { selector: { os: "ubuntu" } });
    expect((await healthOf(broker, named)).images).toMatchObject([
      { image: { os: "debian" }, ready: 1 },
    ]);
    for (const query of [
      `revision=${named}`,
      `revision=${canary}&state=ready`,
      "state=ready&os=ubuntu",
    ])
      expect(await search(broker, query)).toEqual(["moving"]);
    expect((await broker.register("moving")).revision).toBe(revision);
  });

  test("a rebuild takes the channel's revision and a new token, and is pending again", async () => {
    const old = await broker.publish(marked("broken"), "rebuilt");
    const selector = { os: "debian", channel: "rebuilt" };
    const first = await broker.register("rebuilt", {
      selector,
      revision: old,
      userData: btoa("kept"),
    });
    await sendReport(broker, first.token, failedAt("platform", "a.sh"));
    const fixed = await broker.publish(marked("fixed"), "rebuilt");

    const { body } = await broker.api("POST", "/v1/instances/rebuilt/rebuild", { hostname: "new" });
    expect(body).toMatchObject({ revision: fixed, hostname: "new", createdAt: first.createdAt });
    expect(body.status).toEqual({ state: "pending", failures: [], hostKeys: [], seed: "open" });
    expect(await broker.text(`${body.seedUrl}user-data`)).toBe("kept");
    expect(await seedStatus(first.token)).toBe(404);
    expect(await healthOf(broker, old)).toMatchObject({ failed: 0, steps: [], images: [] });
  });
});
