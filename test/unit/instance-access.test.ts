import { expect, test } from "vitest";
import { toBytes } from "../../shared/bytes.ts";
import { createRecipient } from "../../shared/signing/encrypt.ts";
import { verifyInstanceAccess } from "../../shared/signing/verify.ts";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";

const broker = await inProcessBroker();
await broker.publish(marked("base"));
const { key, decrypt } = await createRecipient();
const nonce = "n".repeat(43);
const ask = (credential, more = {}) =>
  broker.request("/instance-access", {
    method: "POST",
    body: JSON.stringify({ credential, nonce, key, ...more }),
  });

test("the reply has keys and the admin alone, and takes one read however large the record", async () => {
  const access = { sshKeys: [ed25519Key()], admin: { name: "ops", passwordHash: PASSWORD_HASH } };
  const userData = btoa("x".repeat(500_000));
  const { token } = await broker.register("web", { delivery: "token", userData, ...access });
  broker.calls.length = 0;
  const jwe = await (await ask(token)).text();
  expect(broker.calls).toEqual(["get instances"]);
  expect(jwe.length).toBeLessThan(4096);
  const request = { trust: broker.keys.trust, credential: token, recipient: key, nonce };
  const { claims } = await verifyInstanceAccess(toBytes(await decrypt(jwe)), request);
  expect([claims.sub, claims.access]).toEqual(["web", access]);
  expect(JSON.stringify(broker.log)).not.toContain(token);
});

test("only a token instance's own token is answered", async () => {
  const stock = await broker.register("stock", { delivery: "seed-url" });
  const { token } = await broker.register("db", { delivery: "token" });
  expect((await ask(token)).status).toBe(200);
  expect((await ask(stock.token)).status).toBe(404);
  expect((await ask(`db.${"x".repeat(43)}`)).status).toBe(404);
  expect((await ask(token, { delivery: "attested" })).status).toBe(400);
  expect((await ask(token, { key: { ...key, x: key.y } })).status).toBe(400);
  expect((await ask("x".repeat(20_000))).status).toBe(413);
});
