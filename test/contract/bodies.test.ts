import { expect, test } from "vitest";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

const LIMIT = 1024 * 1024;

onEveryHost({}, (broker) => {
  const post = (body) =>
    broker.request("/instance-data", {
      method: "POST",
      body,
      duplex: "half",
      headers: { connection: "close" },
    });

  test.each([
    ["with a length", (text) => text],
    ["chunked", (text) => new Blob([text]).stream()],
  ])("a body %s is read at its limit, and refused past it", async (_, encode) => {
    await expectProblem(await post(encode("{}".padEnd(LIMIT))), 400, "invalid-request", "credential");
    await expectProblem(await post(encode("{}".padEnd(LIMIT + 1))), 413, "too-large", "1 MiB");
  });

  test("bad JSON is a 400 that does not repeat it", async () => {
    const problem = await expectProblem(
      await post('{"credential": hunter2}'),
      400,
      "invalid-request",
      "JSON",
    );
    expect(JSON.stringify(problem)).not.toContain("hunter2");
  });
});
