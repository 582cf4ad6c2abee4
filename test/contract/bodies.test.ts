import { expect, test } from "vitest";
import { createIssuer } from "../support/attestation.ts";
import { marked } from "../support/catalog.ts";
import { connect } from "../support/connection.ts";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

const { entry, jwks } = await createIssuer("trustee");
const settings = { BOOTSEAL_ATTESTATION: JSON.stringify([{ ...entry, name: "trustee", jwks }]) };

onEveryHost({ settings }, (broker, host) => testLimit(broker, host, 1024 * 1024, "1 MiB"));

function testLimit(broker, host, limit, refusal) {
  const post = (body) =>
    broker.request("/instance-data", {
      method: "POST",
      body,
      duplex: "half",
      headers: { connection: "close" },
    });

  test.each([
    ["with a length", (text) => text],
    ...(host === "azure" ? [] : [["chunked", (text) => new Blob([text]).stream()]]),
  ])(`a body %s is read at ${limit} bytes, and refused past it`, async (_, encode) => {
    await expectProblem(
      await post(encode("{}".padEnd(limit))),
      400,
      "invalid-request",
      "credential",
    );
    await expectProblem(await post(encode("{}".padEnd(limit + 1))), 413, "too-large", refusal);
  });
}

onEveryHost({}, (broker, host) => {
  testLimit(broker, host, 16 * 1024, "16 KiB, as BOOTSEAL_ATTESTATION is not set");

  // The Functions host calls the broker only once it has the whole body.
  test.skipIf(host === "azure")("a body that stalls is a 408", async () => {
    const stall = (path, headers) =>
      connect(broker.url, `POST ${path} HTTP/1.1\r\nhost: a\r\n${headers}\r\n\r\n1\r\n{`);
    const token = `authorization: Bearer ${broker.keys.tokens.admin}`;
    const callers = await Promise.all([
      stall("/instance-data", "content-length: 100"),
      stall("/instance-data", "transfer-encoding: chunked"),
      stall("/openstack/vendor-data", `content-length: 100\r\n${token}`),
    ]);
    for (const caller of callers) {
      expect(await caller.until("too-slow")).toMatch(/^HTTP.1.1 408/);
      if (host === "node") await caller.closed;
      caller.socket.destroy();
    }
  });

  // The Functions host drops a body that has no length, so on Azure the broker must refuse the call.
  test("a body with no length is read or refused, and never taken as empty", async () => {
    const revisions = [];
    for (const mark of ["a", "b", "c"]) revisions.push(await broker.publish(marked(mark)));
    const { status } = await broker.request("/v1/channels/stable/rollback", {
      method: "POST",
      headers: { authorization: `Bearer ${broker.keys.tokens.admin}` },
      body: new Blob([JSON.stringify({ revision: revisions[0] })]).stream(),
      duplex: "half",
    });
    const { revision } = (await broker.api("GET", "/v1/channels/stable")).body;
    expect([status, revision]).toEqual(
      host === "azure" ? [400, revisions[2]] : [200, revisions[0]],
    );
  });

  test("bad JSON is a 400 that does not repeat it", async () => {
    const problem = await expectProblem(
      await broker.request("/instance-data", { method: "POST", body: '{"credential": hunter2}' }),
      400,
      "invalid-request",
      "JSON",
    );
    expect(JSON.stringify(problem)).not.toContain("hunter2");
  });
});
