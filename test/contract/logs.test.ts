import { expect, test, vi } from "vitest";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { logLinesOf } from "../support/log-lines.ts";
import { sendReport } from "../support/reports.ts";
import { onEveryHost } from "./on-every-host.ts";

onEveryHost({}, (broker) => {
  test("each request logs one line, and no output holds a URL, a token or user-data", async () => {
    const revision = await broker.publish(marked("a"));
    const { token } = await broker.register("web", { userData: btoa("tenant-secret") });
    await broker.text("/image-data?os=debian&release=12");
    await broker.text(`/seed/${token}/user-data`);
    await broker.text(`/seed/${token}x/user-data`);
    const { requestId } = await (await broker.request(`/seeds/${token}/user-data`)).json();

    await vi.waitUntil(() => broker.output().includes(requestId), { timeout: 30_000 });
    expect(logLinesOf(broker)).toMatchObject([
      { route: "/v1/revisions", caller: "admin", revision },
      { route: "/v1/channels/{channel}", caller: "admin", revision },
      { route: "/v1/instances/{id}", instance: "web", status: 201 },
      { route: "/image-data", selector: { os: "debian", release: "12" }, revision, outcome: "ok" },
      { route: "/seed/{token}/user-data", instance: "web", revision, outcome: "ok" },
      { route: "/seed/{token}/user-data", status: 404, outcome: "unknown-instance" },
      { route: "none", id: requestId, outcome: "unknown-route", ms: expect.any(Number) },
    ]);
    const secrets = [
      token.split(".")[1],
      broker.keys.tokens.admin,
      "tenant-secret",
      btoa("tenant-secret"),
    ];
    for (const text of [...secrets, "?os="]) expect(broker.output()).not.toContain(text);
  });
});

test("on Node, metrics count requests, on a port of their own that is closed by default", async () => {
  await using plain = await startBroker();
  expect(plain.output()).not.toContain("Metrics");
  await using broker = await startBroker({ settings: { BOOTSEAL_METRICS_PORT: "0" } });
  await broker.publish(marked("a"));
  for (const query of ["os=a", "os=a", "os=b", "oz=a"]) await broker.text(`/vendor-data?${query}`);
  const { token } = await broker.register("a");
  for (const _ of [1, 2]) await sendReport(broker, token);
  expect((await broker.request("/metrics")).status).toBe(404);

  const [, url] = /Metrics are at (http:\/\/127\.0\.0\.1:\S+)/.exec(broker.output());
  const { expires } = JSON.parse(await broker.text("/healthz")).keyset;
  expect((await (await fetch(url)).text()).split("\n")).toEqual(
    expect.arrayContaining([
      'bootseal_requests_total{route="/vendor-data",outcome="ok"} 3',
      'bootseal_requests_total{route="/vendor-data",outcome="invalid-selector"} 1',
      'bootseal_requests_total{route="none",outcome="unknown-route"} 1',
      'bootseal_request_duration_seconds_bucket{route="/vendor-data",le="+Inf"} 4',
      'bootseal_request_duration_seconds_count{route="/vendor-data"} 4',
      'bootseal_reports_total{outcome="ready"} 1',
      'bootseal_reports_total{outcome="failed"} 0',
      `bootseal_keyset_expiry_timestamp_seconds ${Date.parse(expires) / 1000}`,
    ]),
  );
  await expect(startBroker({ settings: { BOOTSEAL_METRICS_PORT: "yes" } })).rejects.toThrow(
    "BOOTSEAL_METRICS_PORT is wrong",
  );
});
