import { expect, test } from "vitest";
import { createApiToken, parseApiTokens, SCOPES } from "../../shared/access/api-tokens.ts";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { makeKeys } from "../support/keys.ts";

async function brokerWith(limits) {
  const keys = await makeKeys();
  const { token, entry } = await createApiToken({ name: "ci", scopes: [...SCOPES], ...limits });
  keys.secrets.BOOTSEAL_API_TOKENS += `,${entry}`;
  const broker = await inProcessBroker({ keys });
  const call = (method, path, body?) => broker.api(method, path, body, { token });
  return { broker, token, call };
}

test("a token for canary moves canary by every call, and stable by none", async () => {
  const { broker, token, call } = await brokerWith({ channels: ["canary"] });
  await broker.publish(marked("a"));
  const headers = { authorization: `Bearer ${token}` };
  const old = await (await broker.request("/v1/objects/channels/stable", { headers })).bytes();
  await broker.publish(marked("b"));
  const before = (await call("GET", "/v1/channels/stable")).body;
  const { revision } = (await call("POST", "/v1/revisions", { files: marked("c") })).body;
  const moves = async (channel, from) => [
    (await call("PUT", `/v1/channels/${channel}`, { revision })).status,
    (await call("POST", `/v1/channels/${channel}/promote`, { from })).status,
    (await call("POST", `/v1/channels/${channel}/rollback`, {})).status,
  ];
  expect(await moves("CANARY", "stable")).toEqual([200, 200, 200]);
  for (const channel of ["stable", "Stable", "%73table", "canary2"])
    expect(await moves(channel, "canary")).toEqual([403, 403, 403]);
  const imported = await broker.request("/v1/objects/channels/stable?replace=true", {
    method: "PUT",
    headers,
    body: old,
  });
  expect([imported.status, await imported.text()]).toEqual([
    403,
    expect.stringContaining("only canary"),
  ]);
  expect((await call("GET", "/v1/channels/stable")).body).toEqual(before);
});

test("a token works until it expires, and one with no expiry goes on", async () => {
  const { broker, call } = await brokerWith({ expires: Math.floor(Date.now() / 1000) + 3600 });
  expect((await call("GET", "/v1/channels")).status).toBe(200);
  broker.offset = 3_600_000;
  expect(await call("GET", "/v1/channels")).toMatchObject({
    status: 401,
    text: expect.stringContaining("expired at"),
  });
  expect((await broker.api("GET", "/v1/channels")).status).toBe(200);
});

test("Nova's route refuses an expired token too, by the broker's clock", async () => {
  const { broker, call } = await brokerWith({ expires: Math.floor(Date.now() / 1000) + 3600 });
  broker.offset = 3_600_000;
  expect((await call("POST", "/openstack/vendor-data", { "image-id": "a" })).text).toContain(
    "expired at",
  );
});

test.each([":channels=", ":channels=a+", ":channel=a", ":expires=", ":expires=soon", ":"])(
  "an entry that ends in %j is refused, and not read as unlimited",
  (ending) => {
    const entry = `ci:publish:${"0".repeat(64)}`;
    expect([...parseApiTokens([entry]).values()]).toEqual([{ name: "ci", scopes: ["publish"] }]);
    expect(() => parseApiTokens([entry + ending])).toThrow("entry 1");
  },
);
