import { expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { onEveryHost } from "./on-every-host.ts";

onEveryHost({}, (broker, host) => {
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
    expect([status, revision]).toEqual(host === "azure" ? [400, revisions[2]] : [200, revisions[0]]);
  });
});
