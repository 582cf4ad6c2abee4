import { expect, test } from "vitest";
import * as z from "zod";
import { BootsealClient } from "../../functions/client/client.ts";
import { ENDPOINTS } from "../../functions/routes/api/endpoints.ts";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { failedAt, sendReport } from "../support/reports.ts";
import { ed25519Key } from "../support/ssh-keys.ts";

const broker = await inProcessBroker();
const text = await broker.text("/openapi.json");
const { paths, components } = JSON.parse(text);
const operations = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, it]) => ({ ...it, path, method: method.toUpperCase() })),
);
const ids = operations.map(({ operationId }) => operationId).sort();

/** Checks a value against the served schema, and also refuses any field that it does not describe. */
function expectToFit(value, schema, what) {
  const json = JSON.stringify({ ...schema, $defs: components.schemas });
  const closed = JSON.parse(json.replaceAll("#/components/schemas/", "#/$defs/"), (key, it) =>
    it?.type === "object" && it.properties && key !== "properties"
      ? { additionalProperties: false, ...it }
      : it,
  );
  expect(z.fromJSONSchema(closed).safeParse(value).error?.issues, what).toBeUndefined();
}

test("every operation has a method of the client", () => {
  expect(ids).toEqual(Object.keys(ENDPOINTS).sort());
  expect(ids.filter((id) => typeof BootsealClient.prototype[id] !== "function")).toEqual([]);
});

test("generated clients rely on these names, and every reference is to one of them", () => {
  const names = Object.keys(components.schemas).sort();
  expect(names.join(" ")).toBe(
    "CatalogFiles Channel ChannelPage Content Delivery Failure Fault Health ImportResult Instance " +
      "InstancePage InstancePatch InstanceRecord InstanceState InstanceStatus InstanceSummary Move " +
      "ObjectPage Problem ProblemCode PromoteRequest PruneRequest PruneResult PublishRequest Revision " +
      "RevisionPage RollbackRequest Seed Selector StoredRevision Warning",
  );
  const referred = Array.from(text.matchAll(/"#\/components\/schemas\/([^"]*)"/g), ([, it]) => it);
  expect([...new Set(referred)].sort()).toEqual(names);
});

test("the real requests and replies of every operation fit their schemas", async () => {
  const succeeded = new Set();
  async function fetch(url, init) {
    const response = await broker.request(url, init);
    const op = operations.find(
      ({ path, method }) =>
        method === init.method &&
        new RegExp(`^${path.replace(/\{\w+\}/g, "[^/]+")}$`).test(new URL(url).pathname),
    );
    exchanges.push({ op, init, response: response.clone() });
    return response;
  }
  const exchanges = [];
  const client = new BootsealClient({
    url: "http://broker.test",
    token: broker.keys.tokens.admin,
    fetch,
  });
  const all = (list) => Array.fromAsync(list);

  const first = await client.createRevision({ files: {} });
  const { revision } = await client.createRevision({
    files: {
      ...marked("a"),
      "images.yaml": "- { name: debian-12, os: debian }\n",
      "values.yaml": "region:\n  north: { zone: a }\n",
    },
  });
  await client.publish("stable", { revision: first.revision, expected: null });
  await client.publish("canary", { revision });
  await client.promote("stable", { from: "canary" });
  const record = {
    delivery: "seed-url",
    selector: { os: "windows", release: "12", labels: { region: "north" } },
    hostname: "a",
    sshKeys: [ed25519Key()],
    admin: { name: "ada", passwordHash: `$6$${"a".repeat(20)}`, passwordLogin: true },
    metaData: { list: [1] },
    networkConfig: "version: 2\nethernets: { eth0: { dhcp4: true } }\n",
    platform: { "a.sh": "#!/bin/sh\ntrue\n" },
    userData: "text",
  };
  await client.createInstance("a", record);
  await client.putInstance("a", record);
  await client.replaceInstance("b", { delivery: "token", selector: { os: "debian" } });
  await client.updateInstance("a", { hostname: null, admin: { passwordLogin: null } });
  await client.rebuildInstance("a");
  await sendReport(
    broker,
    (await client.replaceInstanceToken("a")).token,
    failedAt("platform", "x"),
  );
  await client.getInstance("a", { secrets: true });
  await client.getInstanceSeed("b");
  await client.getChannel("stable");
  await client.getRevision(revision);
  await client.getRevisionHealth(revision);
  await all(client.listInstanceSummaries());
  await Promise.all(
    [client.listRevisions(), client.listChannels(), client.listObjects("bases")].map(all),
  );
  const object = { kind: "revisions", name: revision };
  await client.importObject(object, await client.exportObject(object));
  await client.exportObject({ kind: "instances", name: "none" });
  await client.rollback("stable");
  await client.prune({ dryRun: true });
  await client.deleteChannel("canary");
  await client.deleteInstance("a");
  await client.findInstance("a");
  await expect(client.updateInstance("b", { hostname: "-" })).rejects.toMatchObject({
    faults: [{ field: "hostname" }],
  });

  for (const { op, init, response } of exchanges) {
    const what = `${op.operationId} ${response.status}`;
    if (response.ok) succeeded.add(op.operationId);
    if (response.ok && typeof init.body === "string")
      expectToFit(JSON.parse(init.body), op.requestBody.content["application/json"].schema, what);
    const { content = {}, headers = {} } = response.ok
      ? op.responses[response.status]
      : components.responses.problem;
    const type = response.headers.get("content-type");
    expect([Object.keys(content), "ETag" in headers], what).toEqual([
      type ? [type] : [],
      response.headers.has("etag"),
    ]);
    if (type?.endsWith("json")) expectToFit(await response.json(), content[type].schema, what);
  }
  expect([...succeeded].sort()).toEqual(ids);
});

test.each([
  ["a missing field", { state: undefined }],
  ["a wrong value", { failures: [{ step: "a", side: "other" }] }],
  ["a field that is not described", { extra: 1 }],
])("%s would not fit", (_, fault) => {
  const status = { state: "failed", failures: [], hostKeys: [], ...fault };
  expect(() => expectToFit(status, { $ref: "#/components/schemas/InstanceStatus" })).toThrow(
    "to be undefined",
  );
});
